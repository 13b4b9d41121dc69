# Three members of rqlite, a replicated SQL database, for the pool of ../policies/database.hcl.
# It has no authentication, so let only your own machines reach its ports.
job "database" {
  # Another stateful pool offers volumes of the same names.
  constraint {
    attribute = "${node.class}"
    value     = "database"
  }

  group "member" {
    count = 3

    # Allocation n runs only where data[n] is, and waits while that volume moves.
    volume "data" {
      type      = "host"
      source    = "data"
      per_alloc = true
    }

    # The plugin takes the next member down only once Nomad calls this one healthy.
    migrate {
      max_parallel     = 1
      health_check     = "checks"
      min_healthy_time = "30s"
      healthy_deadline = "15m"
    }

    update {
      max_parallel      = 1
      health_check      = "checks"
      min_healthy_time  = "30s"
      healthy_deadline  = "15m"
      progress_deadline = "30m"
    }

    network {
      port "http" {
        static = 4001
      }
      port "raft" {
        static = 4002
      }
    }

    service {
      name     = "database"
      provider = "nomad"
      port     = "http"

      # It passes once the member has a leader and has applied the log that it received.
      check {
        type     = "http"
        path     = "/readyz?sync&timeout=2s"
        interval = "10s"
        timeout  = "5s"
      }
    }

    service {
      name     = "database-raft"
      provider = "nomad"
      port     = "raft"
    }

    task "rqlite" {
      driver       = "docker"
      user         = "root"
      kill_timeout = "30s"

      config {
        image        = "rqlite/rqlite:8.43.4"
        network_mode = "host"
        entrypoint   = ["/bin/sh", "${NOMAD_TASK_DIR}/start.sh"]
      }

      volume_mount {
        volume      = "data"
        destination = "/data"
      }

      # A member's address changes with its instance. That must not restart the others.
      template {
        destination = "local/members"
        change_mode = "noop"
        data        = <<-EOT
          {{ range nomadService "database-raft" }}{{ .Address }}:{{ .Port }}
          {{ end }}
        EOT
      }

      template {
        destination = "local/start.sh"
        data        = <<-EOT
          members=$NOMAD_TASK_DIR/members

          # A member without data needs three addresses to form or find the cluster.
          until [ -e /data/rqlite/raft.db ] || [ "$(grep -c . "$members")" -ge 3 ]; do
            sleep 1
          done

          exec rqlited -node-id "member-$NOMAD_ALLOC_INDEX" \
            -http-addr "$NOMAD_ADDR_http" -raft-addr "$NOMAD_ADDR_raft" \
            -bootstrap-expect 3 -join "$(grep . "$members" | paste -s -d , -)" \
            /data/rqlite
        EOT
      }

      resources {
        cpu    = 500
        memory = 1024
      }
    }
  }
}
