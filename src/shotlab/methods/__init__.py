"""The papers, each a package or one file, and their table. CONTRIBUTING.md adds one."""
