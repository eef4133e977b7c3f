# The manual as a site: mkdocs serve, or mkdocs build. docs/architecture.md says what it needs.
site_name: Kickdrift
site_dir: build-site
strict: true
use_directory_urls: false
extra_css: [site.css]
hooks: [tools/manual_site.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # or it would come from another host
  icon: {logo: material/sine-wave}
  palette: {primary: blue grey, accent: deep orange}
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search:
      separator: '[\s\-,:!=\[\]()"/.]+' # so that a search for scan finds kickdrift.scan
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false # the source is read, so nothing need be built
            heading_level: 2
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_bases: false
            inherited_members: true
            filters: ["!^_"]

nav:
  - Overview: index.md
  - Getting started:
      - tutorial.md
      - gallery.md
      - running.md
      - Coming from other codes: peers.md
  - Describing a machine:
      - lattice.md
      - beams.md
      - physics.md
      - RF: rf.md
      - wakes.md
      - optics.md
      - importing.md
      - transverse.md
      - radiation.md
      - colliders.md
  - Running studies:
      - monitors.md
      - scans.md
      - answers.md
      - aperture.md
      - tomography.md
      - clusters.md
  - Programming:
      - python.md
      - plugins.md
      - library.md
  - Reference:
      - elements.md
      - reference.md
      - files.md
      - limits.md
      - performance.md
      - architecture.md
      - CHANGELOG.md
