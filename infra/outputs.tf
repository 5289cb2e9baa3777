output "webhook_url" {
  description = "Where the GitHub App sends events. Null when polling only."
  value       = lookup(local.urls, "webhook", null)
}

output "store" {
  description = "AGENT_DISPATCH_STORE, for operators' commands."
  value       = local.store_url
}

output "secrets" {
  description = "The Secret Manager secret for each variable."
  value       = { for name, secret in google_secret_manager_secret.secret : name => secret.secret_id }
}
