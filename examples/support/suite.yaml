name: support
agent: python://agent:answer
thresholds: {min_similarity: 0.9}
cases:
  - from: tickets.csv
    id_column: ticket
    inputs: {message: "${row.message}"}
    asserts:
      - {type: json_path, path: $.action, equals: "${row.action}"}
      - {type: contains, value: "${row.must_say}"}
