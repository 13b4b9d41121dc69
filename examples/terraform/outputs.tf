# All but the last are the keys of the scaling policy's target block.

output "aws_pool_name" {
  value = var.pool_name
}

output "aws_launch_template" {
  value = aws_launch_template.client.id
}

output "aws_subnet_ids" {
  value = join(",", var.subnet_ids)
}

output "aws_target_group_arns" {
  value = join(",", var.target_group_arns)
}

output "aws_data_volume_size" {
  value = local.stateful ? tostring(var.data_volume_size) : ""
}

output "aws_data_volume_kms_key" {
  value = local.stateful && var.kms_key_arn != null ? var.kms_key_arn : ""
}

output "node_class" {
  value = var.pool_name
}

output "agent_instance_profile" {
  description = "For the instance that runs the autoscaler."
  value       = aws_iam_instance_profile.agent.name
}
