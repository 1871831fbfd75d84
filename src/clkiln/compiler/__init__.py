"""The vendor-neutral core: options, plan, jobs, stages, cache and diagnostics."""
