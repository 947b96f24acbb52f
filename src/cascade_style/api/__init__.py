"""One picture from start to finish. `options` and `plan` check the request without torch; `engine` runs it."""
