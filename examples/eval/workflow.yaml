name: release-notes
description: Drafts a release note from a change and its audience

nodes:
  change:
    agent: human://input
    outputs: [text]

  audience:
    agent: human://input
    outputs: [text]

  draft:
    agent: local://echo
    depends_on: [change, audience]
    outputs: [note]
    assertions:
      - name: has something to work from
        lacks: no input

  publish:
    agent: local://echo
    depends_on: [draft]
    outputs: [page]
