locals {
  name = "agent-dispatch"

  paths = {
    for name, given in {
      policy    = var.policy_file
      routing   = var.routing_file
      wiring    = "config/wiring.json"
      providers = "config/providers.json"
      bundles   = var.bundles
    } : name => startswith(given, "/") ? given : "${path.module}/../${given}"
  }

  # An editor may have saved either with a byte-order mark.
  wiring    = jsondecode(trimprefix(file(local.paths.wiring), "\ufeff"))
  providers = jsondecode(trimprefix(file(local.paths.providers), "\ufeff"))
  # As it is in the bundles, with var.repositories added.
  policy = jsondecode(file("${local.paths.bundles}/dispatch.json"))

  functions = { for name, function in local.wiring.functions : name => function if !(function.public && var.polling_only) }
  workers   = { for name, function in local.functions : name => function if !function.public }

  # Cloud Run's deterministic form is known before the service exists, so a worker can be told its own address.
  urls = {
    for name in keys(local.functions) :
    name => "https://${local.name}-${name}-${data.google_project.this.number}.${var.region}.run.app"
  }
}

data "google_project" "this" {
  project_id = var.project

  lifecycle {
    # `make package` runs the contract guard, so this also keeps out a wiring or a policy that has not passed it.
    precondition {
      condition = jsonencode(jsondecode(file("${local.paths.bundles}/inputs.json"))) == jsonencode(merge(
        { for name in ["policy", "routing", "wiring", "providers"] : name => filesha256(local.paths[name]) },
        { repositories = var.repositories },
      ))
      error_message = "The bundles were built from other policies, wiring or repositories. Run `make package`."
    }

    precondition {
      condition     = length(local.policy.repositories) > 0
      error_message = "No repository is served. Add \"repositories\" to the variables file or to the policy."
    }
  }
}

resource "google_project_service" "api" {
  for_each = toset([
    "artifactregistry",
    "cloudbuild",
    "cloudfunctions",
    "cloudscheduler",
    "cloudtasks",
    "firestore",
    "iam",
    "logging",
    "monitoring",
    "run",
    "secretmanager",
    "storage",
  ])

  service = "${each.key}.googleapis.com"
  # Something else in the project may have come to use it.
  disable_on_destroy = false
}
