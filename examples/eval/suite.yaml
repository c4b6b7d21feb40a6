name: release-notes
workflow: workflow.yaml

thresholds:
  min_similarity: 0.9

cases:
  - id: new-feature
    inputs:
      change: Invoices can be exported as PDF
      audience: accountants
    asserts:
      - {type: contains, value: exported as PDF}
      - {type: contains, value: accountants, node: publish}

  - id: security-fix
    inputs:
      change: Sessions now expire after 12 hours
      audience: administrators
    asserts:
      - {type: regex, pattern: 'expire after \d+ hours', node: draft}

  - id: wording
    inputs:
      change: The Save button is now called Apply
      audience: everyone
    thresholds:
      min_similarity: 0.5
    asserts:
      - {type: not_contains, value: TODO}
