locals {
  logs      = "resource.type=\"cloud_run_revision\" AND resource.labels.service_name:\"${local.name}-\""
  heartbeat = "${local.logs} AND jsonPayload.event=\"heartbeat\""
  channels  = concat(var.notification_channels, [for channel in google_monitoring_notification_channel.email : channel.name])

  # Three sweeps missed, and longer than the hour for which GitHub's rate limit can defer them.
  silence_minutes = max(90, 3 * min([for name, s in local.wiring.schedules : local.minutes[name] if s.function == "sweep"]...))

  # `about` names the fields that tell one incident from another.
  log_alerts = {
    needs_attention = {
      title         = "An attempt needs attention"
      filter        = "${local.logs} AND jsonPayload.event=\"needs_attention\""
      about         = ["repository", "issue", "reason"]
      quiet_seconds = 300
      advice        = "The issue's status comment says what happened and what to do."
    }
    lane_paused = {
      title         = "A lane is paused"
      filter        = "${local.logs} AND jsonPayload.event=\"lane_paused\""
      about         = ["repository", "lane", "reason"]
      quiet_seconds = 3600
      advice        = "Run `agent-dispatch doctor`, mend what it names, then run `agent-dispatch resume`."
    }
    waiting = {
      title         = "Work is queued and nothing starts"
      filter        = "${local.heartbeat} AND jsonPayload.waiting_minutes>=${var.waiting_alert_minutes}"
      about         = ["repository", "reason"]
      quiet_seconds = 6 * 3600
      advice        = "Run `agent-dispatch status` to see which gate is closed."
    }
    # The heartbeat's absence cannot be noticed before there has been one, so this covers a deployment that never ran.
    misconfigured = {
      title         = "A function refuses to run"
      filter        = "${local.logs} AND jsonPayload.event=\"misconfigured\""
      about         = []
      quiet_seconds = 6 * 3600
      advice        = "The log entry gives the cause and the fix. A new deployment does this until `agent-dispatch setup` has run."
    }
  }
}

resource "google_monitoring_notification_channel" "email" {
  for_each = var.alert_emails

  display_name = "${local.name}: ${each.key}"
  type         = "email"
  labels       = { email_address = each.key }
  # Terraform deletes a channel before it has taken it out of the policies.
  force_delete = true

  depends_on = [google_project_service.api]
}

resource "google_logging_metric" "heartbeat" {
  name   = "${local.name}-heartbeat"
  filter = local.heartbeat

  metric_descriptor {
    metric_kind = "DELTA"
    value_type  = "INT64"
  }

  depends_on = [google_project_service.api]
}

resource "google_monitoring_alert_policy" "heartbeat" {
  display_name          = "${local.name}: No sweep has finished"
  combiner              = "OR"
  notification_channels = local.channels

  conditions {
    display_name = "No heartbeat for ${local.silence_minutes} minutes"

    condition_absent {
      filter   = "resource.type=\"cloud_run_revision\" AND metric.type=\"logging.googleapis.com/user/${google_logging_metric.heartbeat.name}\""
      duration = "${local.silence_minutes * 60}s"

      # Summed over revisions, or each deployment would leave a series that has fallen silent.
      aggregations {
        alignment_period     = "300s"
        per_series_aligner   = "ALIGN_SUM"
        cross_series_reducer = "REDUCE_SUM"
      }
    }
  }

  documentation {
    content = "Read the logs of ${local.name}-sweep, and run `agent-dispatch doctor`. See docs/cloud.md."
  }

  # A policy is refused for some minutes after its metric is made, and the functions take that long.
  depends_on = [google_cloudfunctions2_function.function]
}

resource "google_monitoring_alert_policy" "log" {
  for_each = local.log_alerts

  display_name          = "${local.name}: ${each.value.title}"
  combiner              = "OR"
  notification_channels = local.channels

  conditions {
    display_name = each.value.title

    condition_matched_log {
      filter           = each.value.filter
      label_extractors = { for field in each.value.about : field => "EXTRACT(jsonPayload.${field})" }
    }
  }

  alert_strategy {
    auto_close = "86400s"

    notification_rate_limit {
      period = "${each.value.quiet_seconds}s"
    }
  }

  documentation {
    content = "${each.value.advice} See docs/cloud.md."
  }

  depends_on = [google_project_service.api]
}
