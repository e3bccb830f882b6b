output "arn" {
  description = <<-EOT
    The layer version's ARN, in the deployment's region. It changes only with the ETag or the configuration's layers,
    and such an apply fails while the layer is held at another version. To follow a rollback too, read the layer's SSM parameter.
  EOT
  value       = jsondecode(aws_lambda_invocation.await.result).arn
}

output "arns" {
  description = "The layer version's ARN in each of its regions."
  value       = tomap(jsondecode(aws_lambda_invocation.await.result).arns)
}
