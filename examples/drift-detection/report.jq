# A Markdown table of what a plan would change. Whoever edits an object chooses the text, so it
# goes into the table as plain characters.
def cell: gsub("(?<it>[\\\\|`*_<>&\\[\\]])"; "\\\(.it)") | gsub("\\s+"; " ");

"| Resource | Object | Difference |",
"|---|---|---|",
(
  .resource_changes[]?
  | select(.change.actions - ["no-op", "read"] != [])
  | .address as $resource
  | (.change.before.drift // {} | to_entries) as $drift
  | if $drift == [] then
      [$resource, "", "to \(.change.actions | join(" and ")): its record or its configuration has changed"]
    else
      $drift[] | [$resource, .key, .value]
    end
  | "| \(map(cell) | join(" | ")) |"
)
