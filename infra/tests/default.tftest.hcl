mock_provider "google" {
  source = "./tests/mocks"
}

variables {
  project      = "acme-agents"
  repositories = ["acme/app"]
  alert_emails = ["maintainers@example.com"]
}

run "first_apply" {
  assert {
    condition     = keys(google_cloud_run_v2_service_iam_member.public) == ["webhook"]
    error_message = "Only the webhook is public."
  }

  assert {
    condition = alltrue([
      for name, function in google_cloudfunctions2_function.function :
      function.service_config[0].service_account_email == "agent-dispatch-${name}@acme-agents.iam.gserviceaccount.com"
      && function.service_config[0].ingress_settings == (name == "webhook" ? "ALLOW_ALL" : "ALLOW_INTERNAL_ONLY")
      && function.build_config[0].service_account == "projects/acme-agents/serviceAccounts/agent-dispatch-build@acme-agents.iam.gserviceaccount.com"
    ])
    error_message = "Each function runs as its own account, is built by the build account, and is internal unless public."
  }

  assert {
    condition = (
      google_cloudfunctions2_function.function["webhook"].service_config[0].secret_volumes[*].secret == tolist(["agent-dispatch-github-webhook-secret"])
      && [for key in keys(google_secret_manager_secret_iam_member.read) : key if strcontains(lower(key), "webhook")] == ["webhook:GITHUB_WEBHOOK_SECRET"]
    )
    error_message = "The webhook reads its own secret and no other, and nothing else reads that one."
  }

  assert {
    condition     = output.secrets["AGENT_DISPATCH_NOTIFY_URLS"] == "agent-dispatch-notify-urls"
    error_message = "The notification URLs have the secret that the manual names."
  }

  assert {
    condition     = alltrue([for function in google_cloudfunctions2_function.function : length(function.service_config[0].secret_environment_variables) == 0])
    error_message = "Secrets are volumes, which rotate without a deployment."
  }

  assert {
    condition = (
      keys(google_secret_manager_secret_version.blank) == keys(google_secret_manager_secret.secret)
      && alltrue([for version in google_secret_manager_secret_version.blank : version.secret_data == null])
    )
    error_message = "Every secret has a first version, and no value is in the state."
  }

  assert {
    condition = { for name, job in google_cloud_scheduler_job.schedule : name => job.schedule } == {
      sweep = "*/30 * * * *", reconcile-active = "*/5 * * * *", reconcile-resting = "0 */3 * * *"
    }
    error_message = "The three schedules have their intervals."
  }

  assert {
    condition = alltrue([
      for name, job in google_cloud_scheduler_job.schedule :
      job.http_target[0].oidc_token[0].audience == "https://agent-dispatch-${split("-", name)[0]}-123456789012.us-central1.run.app"
      && job.http_target[0].uri == "${job.http_target[0].oidc_token[0].audience}/"
      && job.http_target[0].oidc_token[0].service_account_email == google_service_account.account["invoker"].email
    ])
    error_message = "Each schedule calls its function with the invoker's OIDC token."
  }

  assert {
    condition     = google_firestore_database.store.delete_protection_state == "DELETE_PROTECTION_ENABLED"
    error_message = "The database is protected."
  }

  assert {
    condition     = keys(google_firestore_field.ttl) == ["actions", "attempts", "spend"]
    error_message = "Only history expires."
  }

  assert {
    condition = alltrue([
      for policy in concat(values(google_monitoring_alert_policy.log), [google_monitoring_alert_policy.heartbeat]) :
      policy.notification_channels == tolist([google_monitoring_notification_channel.email["maintainers@example.com"].name])
    ])
    error_message = "Every alert reaches the channel."
  }

  assert {
    condition     = google_monitoring_alert_policy.heartbeat.conditions[0].condition_absent[0].duration == "5400s"
    error_message = "The heartbeat's alert waits for three sweeps."
  }

  assert {
    condition     = google_storage_bucket_object.bundle["sweep"].name == "sweep-${filesha256("../dist/sweep.zip")}.zip"
    error_message = "A changed bundle has a new name, or it would not be deployed."
  }
}
