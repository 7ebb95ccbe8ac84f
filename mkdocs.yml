site_name: skpacbayes
site_description: scikit-learn classifiers that return a guaranteed error rate from fit

theme:
  name: material
  font: false # the site loads nothing from other hosts
  features: [content.code.copy, navigation.footer]

nav:
  - Getting started: index.md
  - Certificates: certificates.md
  - What voids a certificate: pitfalls.md
  - Which estimator?: which-estimator.md
  - Raw tables: tables.md
  - Pipelines and searches: search.md
  - Costs, recall and other risks: risks.md
  - Thresholds: thresholds.md
  - The learnt kernel: learned-kernel.md
  - Plots: plots.md
  - Networks: networks.md
  - Structured prediction: structured.md
  - Pretrained models: pretrained.md
  - Serving: serving.md
  - Your own estimator: extending.md
  - Speed and scale: scale.md
  - Past one machine: dask.md
  - Bounds: bounds.md
  - Data sets: datasets.md
  - Theory: theory.md
  - Theory of risks: theory-risks.md
  - Benchmarks: benchmarks.md
  - Glossary: glossary.md
  - API: api.md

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
