# With a version, the id is NAME.VERSION.
terraform import tenancy_template.defaults defaults
