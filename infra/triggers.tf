locals {
  minutes = {
    for name, schedule in local.wiring.schedules :
    name => var.polling_only ? schedule.polling_every_minutes : schedule.every_minutes
  }
}

resource "google_cloud_tasks_queue" "runs" {
  name     = local.name
  location = var.region

  # A throttle, never a lock. It leaves instances free for the schedules.
  rate_limits {
    max_concurrent_dispatches = local.max_instances - 2
    max_dispatches_per_second = 10
  }

  # About twelve minutes in all, which outlasts a busy repository. The schedules make up for a task that is dropped.
  retry_config {
    max_attempts  = 12
    min_backoff   = "2s"
    max_backoff   = "120s"
    max_doublings = 6
  }

  depends_on = [google_project_service.api]
}

resource "google_cloud_scheduler_job" "schedule" {
  for_each = local.wiring.schedules

  name      = "${local.name}-${each.key}"
  region    = var.region
  time_zone = "Etc/UTC"
  schedule  = local.minutes[each.key] < 60 ? "*/${local.minutes[each.key]} * * * *" : "0 */${local.minutes[each.key] / 60} * * *"
  # Longer than the function lives, so that a run is never repeated while it still works.
  attempt_deadline = "${local.functions[each.value.function].timeout_seconds + 30}s"

  retry_config {
    retry_count = 2
  }

  http_target {
    http_method = "POST"
    uri         = "${local.urls[each.value.function]}/"
    headers     = { "Content-Type" = "application/json" }
    body        = base64encode(jsonencode(each.value.body))

    oidc_token {
      service_account_email = google_service_account.account["invoker"].email
      audience              = local.urls[each.value.function]
    }
  }

  depends_on = [google_cloud_run_v2_service_iam_member.invoke]
}
