# Build with `companion build`, which executes the chapters and then runs Jupyter Book on the result.
title: Subgroups, bias and fair representations
author: The companion authors
copyright: "2027"
bibtex_bibfiles: [book/references.bib]
execute:
  execute_notebooks: "off"
parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]
latex:
  use_jupyterbook_latex: false
sphinx:
  extra_extensions: [companion.site.extension, sphinx.ext.autodoc, sphinx.ext.napoleon]
  recursive_update: true
  config:
    language: en
    include_patterns: ["book/**"]
    smartquotes: false # they would alter a reader's text
    myst_heading_anchors: 3
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    nb_merge_streams: true
    nb_ipywidgets_js: {} # these scripts would come from a network
    mathjax_path: tex-svg-full.js
    mathjax3_config: {options: {enableMenu: false}}
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    autodoc_member_order: bysource
    autodoc_typehints: description
    autodoc_typehints_description_target: documented_params
    math_numfig: false # each chapter numbers its own equations
    default_role: code
    nitpick_ignore_regex: [["py:class", ".*"]] # other libraries' types, in the API reference
    html_context: {default_mode: auto}
    html_theme_options: {navbar_persistent: [], use_fullscreen_button: false}
