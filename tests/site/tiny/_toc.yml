format: jb-book
root: book/index
parts:
  - caption: Chapters
    chapters:
      - file: book/squares
      - file: book/faults
  - caption: Reference
    chapters:
      - file: book/reference
