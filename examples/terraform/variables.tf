variable "pool_name" {
  description = "The name of the pool, which is also the class of its nodes."
  type        = string
}

variable "image" {
  description = "An AMI that holds Nomad, or resolve:ssm: and the name of a parameter."
  type        = string
  validation {
    condition     = can(regex("^(ami-|resolve:ssm:)[^:]+$", var.image))
    error_message = "Write an AMI's ID, or resolve:ssm: and a parameter's name, with no ARN, version or label."
  }
}

variable "subnet_ids" {
  description = "The subnets to launch into, one or more for each zone."
  type        = list(string)
}

variable "security_group_ids" {
  description = "Groups of the subnets' VPC that let a node reach the Nomad servers."
  type        = list(string)
}

variable "target_group_arns" {
  description = "Load balancer target groups of the type instance, to keep the pool in."
  type        = list(string)
  default     = []
}

variable "instance_type" {
  description = "The type to launch, unless the policy sets aws_instance_types."
  type        = string
  default     = "m6i.large"
}

variable "root_device" {
  description = "The name of the image's root device."
  type        = string
  default     = "/dev/xvda"
}

variable "kms_key_arn" {
  description = "A customer key for the root volume and the data volumes. Set it also if such a key is the account's default."
  type        = string
  default     = null
}

variable "data_volume_size" {
  description = "Makes the pool stateful: each member gets a data volume of this many GiB. The plugin creates the volumes."
  type        = number
  default     = null
  validation {
    condition     = var.data_volume_size == null ? true : can(regex("^[1-9][0-9]*$", var.data_volume_size))
    error_message = "Write a whole number of GiB, such as 100."
  }
}

variable "create_service_linked_roles" {
  description = "Whether to make the roles of Spot and EC2 Fleet. An account can have each only once."
  type        = bool
  default     = false
}
