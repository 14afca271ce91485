variable "teams_folder" {
  description = "Has one file for each team, as <workspace>/<team>.yaml."
  type        = string

  validation {
    condition     = length(fileset(var.teams_folder, "**/*.{yaml,yml}")) > 0
    error_message = "It has no team's file. A wrong path would offboard every team."
  }
}

variable "workspaces" {
  description = "The groups of teams, each with its teams' labels and the most that their quotas may add up to."
  type = map(object({
    labels = optional(map(string))
    budget = optional(map(string))
  }))
}

variable "team_labels" {
  description = "The labels that a team may set. Others can pick roles and templates, or turn Pod Security off."
  type        = set(string)
  default     = ["cost-center", "product"]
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

variable "environments" {
  description = "The environments that a team may declare, each with the profiles that it may have as a budget of its own."
  type = map(object({
    profiles         = optional(set(string), [])
    allow_from       = optional(string, "environment")
    image_registries = optional(set(string), []) # Without any, all are allowed.
  }))
  default = {}
}

variable "unprefixed" {
  description = "For each namespace without a team's prefix, the team that may have it, even if it exists already."
  type        = map(string)
  default     = {}
}
