package awsec2

const (
	optionalPolicy = "examples/iam-policy-optional.json"
	kmsFix         = "add UseTheVolumeKey from " + optionalPolicy + " to the IAM policy, " +
		"and for spot run: aws kms create-grant --key-id KEY --grantee-principal " +
		"arn:PARTITION:iam::ACCOUNT:role/aws-service-role/spot.amazonaws.com/AWSServiceRoleForEC2Spot " +
		"--operations Decrypt Encrypt GenerateDataKey GenerateDataKeyWithoutPlaintext " +
		"CreateGrant DescribeKey ReEncryptFrom ReEncryptTo"
)

// fixes say what to do about the codes whose own message does not.
var fixes = map[string]string{
	codeNoServiceRole: "run: aws iam create-service-linked-role --aws-service-name spot.amazonaws.com, " +
		"and the same for ec2fleet.amazonaws.com",
	"SsmAccessDenied":                   "add ResolveTheImage from " + optionalPolicy + " to the IAM policy",
	"Client.InvalidKMSKey.InvalidState": "see that the volumes' KMS key is enabled, " + kmsFix,
	"Client.InternalError": "if a customer KMS key encrypts the volumes, " +
		"as an account's default can, " + kmsFix,
}
