format: jb-book
root: book/index
parts:
  - caption: Start here
    chapters:
      - file: book/quickstart
  - caption: Subgroups matter
    chapters:
      - file: book/setting
      - file: book/erm_drop
      - file: book/groupings
      - file: book/noise
      - file: book/granularity
      - file: book/model_based
      - file: book/divergence
      - file: book/disparities
      - file: book/jtt
      - file: book/ablations
      - file: book/baseline
      - file: book/every_grouping
  - caption: Causal bias and fair representations
    chapters:
      - file: book/mechanisms
      - file: book/no_fair_lunch
      - file: book/separability
      - file: book/underdiagnosis
      - file: book/futility
      - file: book/fair_representations
      - file: book/guide
  - caption: Beyond the papers
    chapters:
      - file: book/predictor
      - file: book/visibility
      - file: book/newer_methods
      - file: book/other_biases
  - caption: Your turn
    chapters:
      - file: book/explorer
      - file: book/your_data
      - file: book/own_method
  - caption: Reference
    chapters:
      - file: book/claims
      - file: book/paper_index
      - file: book/glossary
      - file: book/testbeds
      - file: book/credits
      - file: book/api
      - file: book/modules
      - file: book/bibliography
