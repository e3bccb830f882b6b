data "aws_partition" "current" {}

locals {
  s3_url = "https://s3.${local.region}.${data.aws_partition.current.dns_suffix}"
}

resource "aws_cloudformation_stack" "restock" {
  name         = local.name
  capabilities = ["CAPABILITY_IAM"]
  tags         = var.tags
  template_url = "${local.s3_url}/${local.artifacts_bucket}/${aws_s3_object.artifact["template"].key}"
  # The provider reads the template back into this attribute, and would print it in a destroy's plan.
  template_body = sensitive(null)

  parameters = {
    ArtifactsBucket   = local.artifacts_bucket
    ConfigKey         = aws_s3_object.artifact["config"].key
    LayerPublisherKey = aws_s3_object.artifact["layer-publisher"].key
    ImageMirrorKey    = aws_s3_object.artifact["image-mirror"].key
    StackLifecycleKey = aws_s3_object.artifact["stack-lifecycle"].key
    # After a rollback the provider keeps the new template_url, but it does read the parameters again.
    TemplateHash = local.resolved.template_hash
  }

  # stack-lifecycle may take 55 minutes, and as long again to roll back.
  timeouts {
    create = "3h"
    update = "3h"
    delete = "3h"
  }
}

# Any update makes all of a stack's outputs unknown, which would replace whatever uses them, such as an uploaded zip.
# So each is remembered, until the stack is a new one or the template defines that output differently.
resource "terraform_data" "output" {
  for_each = toset(["Bucket", "AlarmTopic", "NoticeTopic", "Registry", "ParameterPrefix", "LayerFunction", "MirrorFunction"])

  # A stack whose first create failed has no outputs.
  input = try(aws_cloudformation_stack.restock.outputs[each.key], "")
  triggers_replace = [
    aws_cloudformation_stack.restock.id,
    sha256(jsonencode(jsondecode(local.resolved.template).Outputs[each.key].Value)),
  ]

  lifecycle {
    ignore_changes = [input]
  }
}

locals {
  outputs = { for key, remembered in terraform_data.output : key => remembered.input }
}
