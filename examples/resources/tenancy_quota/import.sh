terraform import tenancy_quota.small small
