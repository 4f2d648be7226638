site_name: safdno
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
nav:
  - index.md
  - Signals:
      - tutorial-signals.md
      - decomposition.md
      - signal-files.md
      - long-recordings.md
      - results-signals.md
  - Operator learning:
      - tutorial-learning.md
      - model.md
      - from-neuraloperator.md
      - own-data.md
      - data-formats.md
      - training.md
      - recipes.md
      - generators.md
      - results.md
      - speed.md
  - Mathematics:
      - tutorial-mathematics.md
      - paper-map.md
  - Reference:
      - architecture.md
      - limits.md
      - api.md
markdown_extensions:
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.superfences
  - tables
  - toc: { permalink: true }
extra_javascript:
  - https://cdn.jsdelivr.net/npm/mathjax@3.2.2/es5/tex-chtml.js
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            show_root_heading: true
            show_source: false
validation:
  anchors: warn
  omitted_files: warn
