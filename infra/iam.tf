# Who has which role is in config/wiring.json. This file says what each role is granted on.

locals {
  accounts = merge(
    { for name, function in local.functions : name => function.roles },
    { for name, account in local.wiring.accounts : name => account.roles },
  )
  holders = { for role, names in transpose(local.accounts) : role => toset(names) }
  members = { for name, account in google_service_account.account : name => "serviceAccount:${account.email}" }
}

resource "google_service_account" "account" {
  for_each = local.accounts

  account_id   = "${local.name}-${each.key}"
  display_name = "${local.name} ${each.key}"

  depends_on = [google_project_service.api]
}

resource "google_project_iam_member" "store" {
  for_each = local.holders["roles/datastore.user"]

  project = var.project
  role    = "roles/datastore.user"
  member  = local.members[each.key]

  condition {
    title      = "${local.name} database"
    expression = "resource.name == \"projects/${var.project}/databases/${google_firestore_database.store.name}\""
  }
}

resource "google_cloud_tasks_queue_iam_member" "enqueue" {
  for_each = local.holders["roles/cloudtasks.enqueuer"]

  location = var.region
  name     = google_cloud_tasks_queue.runs.name
  role     = "roles/cloudtasks.enqueuer"
  member   = local.members[each.key]
}

# Whoever enqueues a task must be able to act as the account whose OIDC token it carries.
resource "google_service_account_iam_member" "act_as_invoker" {
  for_each = local.holders["roles/iam.serviceAccountUser"]

  service_account_id = google_service_account.account["invoker"].name
  role               = "roles/iam.serviceAccountUser"
  member             = local.members[each.key]
}

resource "google_secret_manager_secret_iam_member" "read" {
  for_each = merge([
    for name in local.holders["roles/secretmanager.secretAccessor"] :
    { for secret in local.secrets_of[name] : "${name}:${secret}" => { account = name, secret = secret } }
  ]...)

  secret_id = google_secret_manager_secret.secret[each.value.secret].secret_id
  role      = "roles/secretmanager.secretAccessor"
  member    = local.members[each.value.account]
}

# On the Cloud Run service: the function's own IAM resource refuses this role.
resource "google_cloud_run_v2_service_iam_member" "invoke" {
  for_each = {
    for pair in setproduct(local.holders["roles/run.invoker"], keys(local.workers)) :
    join(":", pair) => { account = pair[0], function = pair[1] }
  }

  location = var.region
  name     = google_cloudfunctions2_function.function[each.value.function].name
  role     = "roles/run.invoker"
  member   = local.members[each.value.account]
}

resource "google_cloud_run_v2_service_iam_member" "public" {
  for_each = { for name, function in local.functions : name => function if function.public }

  location = var.region
  name     = google_cloudfunctions2_function.function[each.key].name
  role     = "roles/run.invoker"
  member   = "allUsers"
}

resource "google_project_iam_member" "build_logs" {
  for_each = local.holders["roles/logging.logWriter"]

  project = var.project
  role    = "roles/logging.logWriter"
  member  = local.members[each.key]
}

resource "google_artifact_registry_repository_iam_member" "build_images" {
  for_each = local.holders["roles/artifactregistry.writer"]

  location   = var.region
  repository = google_artifact_registry_repository.images.repository_id
  role       = "roles/artifactregistry.writer"
  member     = local.members[each.key]
}

# A build reads its source from a bucket that Cloud Functions makes during the first deployment, so the role cannot be
# granted on the bucket.
resource "google_project_iam_member" "build_sources" {
  for_each = local.holders["roles/storage.objectViewer"]

  project = var.project
  role    = "roles/storage.objectViewer"
  member  = local.members[each.key]

  condition {
    title = "${local.name} sources"
    expression = join(" || ", [
      for prefix in ["gcf-v2-", "run-sources-", google_storage_bucket.bundles.name] :
      "resource.name.startsWith(\"projects/_/buckets/${prefix}\")"
    ])
  }
}
