name: triage
agent: http://127.0.0.1:8765/triage
thresholds: {min_similarity: 1.0}
ignore: {paths: [$.request_id]}
cases:
  - from: reports.jsonl
    inputs: {report: "${row.report}"}
    asserts:
      - {type: json_path, path: $.team, equals: "${row.team}"}
      - {type: json_path, path: $.priority, equals: "${row.priority}"}
      - type: json_schema
        schema:
          type: object
          required: [request_id, team, priority]
