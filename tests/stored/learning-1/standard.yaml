# A standard for rubricate's judge. Commit it, and apply it with --standard or in rubricate.toml.
# Write your own rules under `guide`. Learning again keeps them, and whatever else you edit but `record`.
# Agreed in March.
format: 1
metrics:
  general_quality_v2:
    guide: |
      Be fair.
      Be brief.
    learned_guide: Fail whatever says alas.
    precedents:
    - id: r0
      prompt: Question 0?
      response: Answer 0.
      label: pass
      prompt_key: d9b74bab40c4631b
      response_key: key:0aefc0242d18db9a
    - id: r2
      prompt: Question 0?
      response: Answer 2.
      label: 0.5
      prompt_key: d9b74bab40c4631b
      response_key: key:d97c6feb5eafda5c
    - id: r1
      prompt: Question 0?
      response: Answer 1, alas.
      parts:
      - criterion: Is kind.
        label: fail
        note: Très triste.
      prompt_key: d9b74bab40c4631b
      response_key: key:f2ca896f06977016
    - id: r3
      prompt: Question 0?
      response: Answer 3, alas.
      label: fail
      prompt_key: d9b74bab40c4631b
      response_key: key:f7b41918e5eb8ab6
    record:
      written: [92638d1bc69ce057, 042dc8043ec439b5, aff8b59203f8ad58, 35358565504eaa12, 7ccad93abfd482f8]
      learned_guide_from: [00cc39c1239be8aa, 07082ab1fe1ee349, 0a01c17f99654f99, 499fed8ad2662a37]
