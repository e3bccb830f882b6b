output "bucket" {
  description = "The bucket for zips."
  value       = local.outputs.Bucket
}

output "registry" {
  description = "The host of the mirror's registry, in the provider's region."
  value       = local.outputs.Registry
}

output "images" {
  description = <<-EOT
    The uri, digest and platforms of each mirrored image, by its full upstream name, such as docker.io/library/nginx:1.27.
    platforms maps linux/amd64 and the like to digests. A waiting, held or blocked image is here only if its tag is in ECR.
    It is unknown in a plan that changes the stack, so it cannot be a for_each.
  EOT
  value = tomap({
    for upstream, image in jsondecode(data.aws_lambda_invocation.complete.result).images : upstream => {
      uri       = image.uri
      digest    = image.digest
      platforms = tomap(try(image.platforms, {}))
    }
  })
}

output "parameter_prefix" {
  description = "What the names of the layers' SSM parameters begin with."
  value       = local.outputs.ParameterPrefix
}

output "alarm_topic" {
  description = "The ARN of the alarms' SNS topic."
  value       = local.outputs.AlarmTopic
}

output "notice_topic" {
  description = "The ARN of the SNS topic that tells when a cause of failure starts and when it ends."
  value       = local.outputs.NoticeTopic
}

output "deployment" {
  description = "For the layer submodule."
  value = {
    layer_function = local.outputs.LayerFunction
    layer_settings = sha256(jsonencode(jsondecode(local.resolved.config).layers))
  }

  # A layer is published under the new configuration, not the one before it.
  depends_on = [aws_cloudformation_stack.restock]
}
