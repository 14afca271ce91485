variable "folder" {
  description = "Has the folders `teams` and `platform`."
  type        = string

  validation {
    condition     = length(fileset("${var.folder}/teams", "**/*.{yaml,yml}")) > 0
    error_message = "It has no team's file. A wrong path would offboard every team."
  }
  validation {
    condition = alltrue([
      for it in fileset("${var.folder}/platform", "**/*.{yaml,yml}") :
      dirname(it) == "." && length(fileset("${var.folder}/teams", "**/${split(".", it)[0]}.{yaml,yml}")) > 0
    ])
    error_message = "Each file must be platform/<team>.yaml, for a team that has a file in `teams`. Any other would be ignored."
  }
}

variable "quotas" {
  description = "The quotas that a team may choose from. The first is the default."
  type        = list(string)
}

variable "workspaces" {
  description = "The folders in `teams`, each with the name of its workspace. A file in \".\" is in none."
  type        = list(string)
  default     = ["."]
}

variable "environments" {
  description = "The environments that a team may have, each with the platform's arguments for it."
  type        = any
  default     = {}
}

variable "every_team" {
  description = "The platform's arguments for every tenant."
  type        = any
  default     = {}
}

variable "team_labels" {
  description = "The labels that a team may set. Others can pick roles and templates, or turn Pod Security off."
  type        = set(string)
  default     = []
}

variable "without_owner" {
  description = "The teams that need no owner."
  type        = set(string)
  default     = []
}

variable "in_environments" {
  description = "The only environments that this cluster has."
  type        = set(string)
  default     = null
}

variable "outside_environments" {
  description = "The environments that this cluster lacks."
  type        = set(string)
  default     = null
}
