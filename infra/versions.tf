terraform {
  required_version = ">= 1.11"

  required_providers {
    google = {
      source  = "hashicorp/google"
      version = "~> 7.33"
    }
  }

  # `make deploy` names the bucket, and creates it if it is missing.
  backend "gcs" {
    prefix = "agent-dispatch"
  }
}

provider "google" {
  project        = var.project
  region         = var.region
  default_labels = { app = "agent-dispatch" }
}
