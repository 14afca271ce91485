variable "teams_folder" {
  description = "Has one file for each team, as <workspace>/<team>.yaml."
  type        = string
}

variable "workspaces" {
  description = "The groups of teams, each with the tags of its teams."
  type        = map(object({ tags = optional(map(string), {}) }))
}

variable "tags" {
  description = "Labels of every namespace. A workspace's win over these, and a team's over both."
  type        = map(string)
  default     = {}
}

variable "profiles" {
  description = "The budgets that teams choose from. Each is for all of a team's namespaces together."
  type        = map(map(string))
  default = {
    small  = { "requests.cpu" = 4, "requests.memory" = "8Gi", pods = 30 }
    medium = { "requests.cpu" = 12, "requests.memory" = "24Gi", pods = 90 }
    large  = { "requests.cpu" = 36, "requests.memory" = "72Gi", pods = 270 }
  }
}

variable "default_profile" {
  description = "For a team whose file names no quota."
  type        = string
  default     = "small"
}

variable "handovers" {
  description = "For a namespace that exists already, the team that may take it over."
  type        = map(string)
  default     = {}
}
