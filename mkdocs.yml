site_name: skpacbayes
site_description: scikit-learn classifiers that return a guaranteed error rate from fit

theme:
  name: material
  font: false # the site loads nothing from other hosts
  features: [content.code.copy, navigation.footer, navigation.tabs]

nav:
  - User guide:
      - Getting started: index.md
      - Which estimator?: which-estimator.md
      - From SVC and GridSearchCV: search.md
      - The three SVMs: svms.md
      - Raw tables: tables.md
      - Regression: regression.md
      - Trained models and other metrics: risks.md
      - Answers and baselines: comparing.md
      - Thresholds: thresholds.md
      - Reading a certificate: certificates.md
      - What voids a certificate: pitfalls.md
      - Storing, auditing and serving: serving.md
      - Periods and monitoring: monitoring.md
      - Large data: scale.md
      - Networks and sequences: networks.md
      - Your own estimator: extending.md
  - API: api.md
  - Benchmarks:
      - Overview and data: benchmarks/index.md
      - benchmarks/speed.md
      - benchmarks/tables.md
      - benchmarks/certificates.md
      - benchmarks/uci-table.md
      - benchmarks/thresholds.md
      - benchmarks/regression.md
      - benchmarks/gaffke.md
      - benchmarks/monitoring.md
      - benchmarks/checks.md
      - benchmarks/scale.md
      - benchmarks/networks.md
      - benchmarks/redraws.md
  - Theory:
      - Foundations: theory/index.md
      - theory/kernel-machines.md
      - theory/searches.md
      - theory/risks.md
      - theory/thresholds.md
      - theory/regression.md
      - theory/time.md
      - theory/networks.md
      - theory/structured.md
      - theory/bounds.md
      - theory/record.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_unknown_params: false }
            extensions: [.ci/runtime_docstrings.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
