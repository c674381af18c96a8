source "https://rubygems.org"

gem "kitchen-docker", "~> 3.0"
gem "kitchen-salt", "~> 0.7"
gem "test-kitchen", "~> 4.1"
