locals {
  max_instances = 10

  queue_settings = {
    AGENT_DISPATCH_QUEUE         = "projects/${var.project}/locations/${var.region}/queues/${google_cloud_tasks_queue.runs.name}"
    AGENT_DISPATCH_INVOKER       = google_service_account.account["invoker"].email
    AGENT_DISPATCH_SWEEP_URL     = local.urls.sweep
    AGENT_DISPATCH_RECONCILE_URL = local.urls.reconcile
  }

  store_url = "firestore://${var.project}/${google_firestore_database.store.name}"

  worker_settings = merge(var.service_urls, {
    AGENT_DISPATCH_STORE = local.store_url
    # In the bundle, whose top is the function's working directory.
    AGENT_DISPATCH_POLICY  = "policy/dispatch.json"
    AGENT_DISPATCH_ROUTING = "policy/routing.json"
  })
}

resource "google_storage_bucket" "bundles" {
  name                        = "${var.project}-${local.name}-bundles"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  force_destroy               = true

  depends_on = [google_project_service.api]
}

resource "google_storage_bucket_object" "bundle" {
  for_each = local.functions

  bucket = google_storage_bucket.bundles.name
  # A function is deployed again only when the name of its source changes.
  name   = "${each.key}-${filesha256("${local.paths.bundles}/${each.key}.zip")}.zip"
  source = "${local.paths.bundles}/${each.key}.zip"

  lifecycle {
    create_before_destroy = true
  }
}

resource "google_artifact_registry_repository" "images" {
  repository_id = local.name
  location      = var.region
  format        = "DOCKER"

  cleanup_policies {
    id     = "delete-old"
    action = "DELETE"

    condition {
      older_than = "${30 * 24 * 3600}s"
    }
  }

  cleanup_policies {
    id     = "keep-newest"
    action = "KEEP"

    most_recent_versions {
      keep_count = 3
    }
  }

  depends_on = [google_project_service.api]
}

resource "google_cloudfunctions2_function" "function" {
  for_each = local.functions

  name     = "${local.name}-${each.key}"
  location = var.region

  build_config {
    runtime           = "python313"
    entry_point       = each.key
    service_account   = "projects/${var.project}/serviceAccounts/${google_service_account.account["build"].email}"
    docker_repository = google_artifact_registry_repository.images.id

    source {
      storage_source {
        bucket = google_storage_bucket.bundles.name
        object = google_storage_bucket_object.bundle[each.key].name
      }
    }
  }

  service_config {
    service_account_email = google_service_account.account[each.key].email
    timeout_seconds       = each.value.timeout_seconds
    # Tasks and Scheduler of the same project count as internal.
    ingress_settings = each.value.public ? "ALLOW_ALL" : "ALLOW_INTERNAL_ONLY"
    # On a fraction of a CPU, a cold start could outlast the ten seconds that GitHub waits.
    available_cpu      = "1"
    available_memory   = "512Mi"
    max_instance_count = local.max_instances
    # Four webhooks of the largest size fit in memory.
    max_instance_request_concurrency = each.value.public ? 4 : 1

    environment_variables = merge(
      local.queue_settings,
      each.value.public ? {} : local.worker_settings,
      { for secret in local.secrets_of[each.key] : "${secret}_FILE" => "/secrets/${lower(secret)}/value" },
    )

    # A volume is fetched when it is read, so a new version needs no deployment. Each needs a folder of its own.
    dynamic "secret_volumes" {
      for_each = local.secrets_of[each.key]

      content {
        project_id = data.google_project.this.number
        secret     = google_secret_manager_secret.secret[secret_volumes.value].secret_id
        mount_path = "/secrets/${lower(secret_volumes.value)}"

        versions {
          version = "latest"
          path    = "value"
        }
      }
    }
  }

  # A deployment checks the secrets, and new code needs its indexes. Building those also gives new roles the minutes
  # that they take to apply.
  depends_on = [
    google_artifact_registry_repository_iam_member.build_images,
    google_cloud_tasks_queue_iam_member.enqueue,
    google_firestore_index.composite,
    google_project_iam_member.build_logs,
    google_project_iam_member.build_sources,
    google_project_iam_member.store,
    google_secret_manager_secret_iam_member.read,
    google_secret_manager_secret_version.blank,
    google_service_account_iam_member.act_as_invoker,
  ]
}
