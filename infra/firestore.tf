locals {
  # Data, so that a test can tie each query of store/queries.py to its index. The emulator enforces none.
  indexes = jsondecode(file("${path.module}/indexes.json"))
}

resource "google_firestore_database" "store" {
  name        = local.name
  location_id = var.region
  type        = "FIRESTORE_NATIVE"
  # The store's transactions and retries are written for these two.
  database_edition = "STANDARD"
  concurrency_mode = "PESSIMISTIC"

  # Keeps seven days of versions, to undo a bad write or a deletion.
  point_in_time_recovery_enablement = "POINT_IN_TIME_RECOVERY_ENABLED"

  delete_protection_state = var.delete_protection ? "DELETE_PROTECTION_ENABLED" : "DELETE_PROTECTION_DISABLED"
  deletion_policy         = "DELETE"

  depends_on = [google_project_service.api]
}

resource "google_firestore_index" "composite" {
  for_each = { for index in local.indexes.composite : "${index.collection}:${join(",", index.fields)}" => index }

  database   = google_firestore_database.store.name
  collection = each.value.collection

  dynamic "fields" {
    for_each = each.value.fields

    content {
      field_path = fields.value
      order      = "ASCENDING"
    }
  }
}

# History only. Nothing that keeps an issue from starting twice expires.
resource "google_firestore_field" "ttl" {
  for_each = local.indexes.ttl

  database   = google_firestore_database.store.name
  collection = each.key
  field      = each.value

  ttl_config {}
  # No query reads it, so it has no index.
  index_config {}
}
