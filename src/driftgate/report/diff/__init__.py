"""Old against new, for every surface. Room goes to changes, and what is left out is counted.

`fields` splits outputs and tool calls into fields, `words` finds the edits within a field, and
`layout` fits the edits to the room.
"""
