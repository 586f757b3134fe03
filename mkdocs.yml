site_name: napari-gabor-parts
site_description: Find anatomical landmarks in thousands of images from a few labelled ones, on a CPU
use_directory_urls: false  # so that the pages also open from a folder
strict: true
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn, absolute_links: warn}
exclude_docs: |
  /*.py
  __pycache__/
hooks: [docs/site_hooks.py]

theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: {noclasses: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Options come from the settings, so the source's signature does not name them.
            docstring_options: {warn_unknown_params: false}
            extensions: [docs/site_options.py]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Starting: [installing.md, tutorial.md]
  - Specimens: [study.md, evaluation.md]
  - Films: [films.md]
  - Plates and slides: [large-jobs.md, images.md]
  - Looking up: [widgets.md, command-line.md, scripting.md, reference.md, formats.md, CHANGELOG.md]
  - Understanding it: [method.md, benchmarks.md]
  - For contributors:
      - architecture.md
      - checks.md
      - Running the benchmarks: benchmarks/README.md
