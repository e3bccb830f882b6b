variable "config_file" {
  description = "The path of restock.yaml. Files that it names are relative to it."
  type        = string
  default     = null

  validation {
    condition     = (var.config_file == null) != (var.config == null)
    error_message = "Set either config_file or config, and not both."
  }
}

variable "config" {
  description = "The configuration as YAML text, instead of config_file. Files that it names are relative to the root module."
  type        = string
  default     = null
}

variable "artifacts_bucket" {
  description = <<-EOT
    An existing bucket in the provider's region, for the template, the configuration and the functions.
    They go under restock/NAME/. Its name must be known at plan. Default: the module makes one.
  EOT
  type        = string
  default     = null

  validation {
    condition     = var.artifacts_bucket == null || can(regex("^[A-Za-z0-9._-]{3,255}$", var.artifacts_bucket))
    error_message = "artifacts_bucket must be a bucket's name, not its ARN or URL."
  }
}

variable "tags" {
  description = "Tags for the stack and the module's own bucket, besides the provider's default_tags."
  type        = map(string)
  default     = {}
  nullable    = false
}
