terraform import tenancy_policy.pull_always pull-always
