# The id is always "cluster".
terraform import tenancy_integration_config.this cluster
