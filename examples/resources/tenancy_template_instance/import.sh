terraform import tenancy_template_instance.prod prod-pull-secret
