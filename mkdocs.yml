# The manual as a site: `make docs`. Paths in `nav` start at the repository's root.
site_name: shotlab
strict: true
use_directory_urls: false  # So that site/index.html opens without a server.
hooks: [manual/hooks.py]
watch: [README.md, CONTRIBUTING.md]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

extra_css: [docs/style.css]

not_in_nav: /reports/  # A report's first page links to its others.

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - attr_list
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that GitHub gives the same headings.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: null
            heading_level: 3
            members: false
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: README.md
  - Install: docs/install.md
  - Tutorials:
      - Reproduce a paper: docs/tutorial-paper.md
      - Test your own method: docs/tutorial-method.md
      - Ship a classifier: docs/tutorial-classifier.md
  - How-to:
      - Run the pipeline: docs/pipeline.md
      - Data sets and your own images: docs/data.md
      - Write a plug-in: docs/plugins.md
      - Track and tune: docs/tracking.md
      - Classify your photos: docs/classifier.md
      - Find defects: docs/inspection.md
  - Methods:
      - MetAdapt: docs/metadapt.md
      - B-SMALL: docs/bsmall.md
      - The recipe best: docs/best.md
      - The catalogue: docs/catalogue.md
      - The classifier: docs/classifier-method.md
  - Results:
      - The two papers: reports/laptop/README.md
      - The recipe best: reports/best_large/README.md
      - Omniglot: reports/omniglot/README.md
  - Reference:
      - Terms, scores and verdicts: docs/protocol.md
      - Parameters: docs/parameters.md
      - Python: docs/python.md
      - Performance: docs/performance.md
      - What stays stable: docs/interface.md
      - Contributing: CONTRIBUTING.md
      - Changelog: CHANGELOG.md
