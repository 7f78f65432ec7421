"""The stages of users' plug-ins."""
