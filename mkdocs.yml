site_name: spacy-stance
site_description: Zero-shot stance detection and humor rating for spaCy
site_dir: build/site
use_directory_urls: false  # so that the built pages open from disk

theme:
  name: readthedocs
  highlightjs: false  # it would come from the network

nav:
  - Home: index.md
  - Get started:
      - installation.md
      - quickstart.md
  - Guides:
      - guides/stance.md
      - guides/humor.md
      - guides/study.md
      - guides/discovery.md
      - guides/annotation.md
      - guides/evaluation.md
      - guides/training.md
      - guides/deployment.md
  - Reference:
      - reference/commands.md
      - reference/api.md
      - reference/configuration.md
      - reference/file-formats.md
      - reference/http-api.md
      - reference/workflows.md
  - Explanation:
      - architecture.md
      - explanation/jointcl.md
      - explanation/amtl-humor.md
      - explanation/inference.md
      - explanation/statistics.md
  - Benchmarks:
      - benchmarks/accuracy.md
      - benchmarks/speed.md
      - benchmarks/papers.md
  - Model cards:
      - Stance: cards/base.md
      - Humor: cards/humor.md
      - VAST: cards/vast.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            heading_level: 3
            members_order: source
            show_bases: false
            show_root_heading: true
            show_source: false
