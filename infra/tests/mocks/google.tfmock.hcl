# What Google computes, in the shapes that the provider validates.

mock_data "google_project" {
  defaults = { number = "123456789012" }
}

override_resource {
  target = google_service_account.account["webhook"]
  values = {
    email = "agent-dispatch-webhook@acme-agents.iam.gserviceaccount.com"
    name  = "projects/acme-agents/serviceAccounts/agent-dispatch-webhook@acme-agents.iam.gserviceaccount.com"
  }
}

override_resource {
  target = google_service_account.account["sweep"]
  values = {
    email = "agent-dispatch-sweep@acme-agents.iam.gserviceaccount.com"
    name  = "projects/acme-agents/serviceAccounts/agent-dispatch-sweep@acme-agents.iam.gserviceaccount.com"
  }
}

override_resource {
  target = google_service_account.account["reconcile"]
  values = {
    email = "agent-dispatch-reconcile@acme-agents.iam.gserviceaccount.com"
    name  = "projects/acme-agents/serviceAccounts/agent-dispatch-reconcile@acme-agents.iam.gserviceaccount.com"
  }
}

override_resource {
  target = google_service_account.account["invoker"]
  values = {
    email = "agent-dispatch-invoker@acme-agents.iam.gserviceaccount.com"
    name  = "projects/acme-agents/serviceAccounts/agent-dispatch-invoker@acme-agents.iam.gserviceaccount.com"
  }
}

override_resource {
  target = google_service_account.account["build"]
  values = {
    email = "agent-dispatch-build@acme-agents.iam.gserviceaccount.com"
    name  = "projects/acme-agents/serviceAccounts/agent-dispatch-build@acme-agents.iam.gserviceaccount.com"
  }
}
