openapi: 3.0.3
info:
  title: Rankyard
  version: "1"
  license: {name: Apache-2.0}
  description: |
    The control plane for distributed training. Send `Authorization: Bearer TOKEN`.

    Errors are RFC 9457 problem documents; `field` names the input at fault. A list
    answers with `items` and, while there is more, a `next_cursor` to send as `cursor`.
    Later releases may add fields and enum values, so ignore those you do not know.

    Each operation's `x-role` is the least that its caller needs: `viewer`, `member` or `admin`.
    A member controls only their own jobs, and reads only their own jobs' folders. A caller who
    is over a limit gets 429 with `Retry-After`.
security:
  - userToken: []
  - session: []

paths:
  /api/v1/jobs:
    get:
      operationId: listJobs
      x-role: viewer
      tags: [jobs]
      summary: List jobs, newest first
      parameters:
        - name: state
          in: query
          description: Jobs in any of these states.
          schema: {type: array, items: {$ref: "#/components/schemas/JobState"}}
        - {name: name, in: query, schema: {$ref: "#/components/schemas/Text"}}
        - {name: owner, in: query, schema: {$ref: "#/components/schemas/Text"}}
        - name: search
          in: query
          description: Jobs that have this text in their id, name, owner, or a label as `KEY=VALUE`. A to Z match in either case.
          schema: {$ref: "#/components/schemas/Text"}
        - name: label
          in: query
          description: Jobs that have all of these labels, each as `KEY=VALUE`.
          schema: {type: array, items: {type: string}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of jobs.
          content: {application/json: {schema: {$ref: "#/components/schemas/JobPage"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: submitJob
      x-role: member
      tags: [jobs]
      summary: Submit a job
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        # The job file's own reader checks this body, and can name the nearest valid key.
        x-checked-by-handler: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Submission"}}}
      responses:
        "200":
          description: The job that this idempotency key submitted earlier.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        "201":
          description: The new job.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/job-files:
    post:
      operationId: readJobFile
      x-role: member
      x-audited: false
      tags: [jobs]
      summary: Turn a job file into the body of a submission
      description: Nothing is stored. A problem has the `line` at fault.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/JobFile"}}}
      responses:
        "200":
          description: The job's spec.
          content: {application/json: {schema: {$ref: "#/components/schemas/JobSpec"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: getJob
      x-role: viewer
      tags: [jobs]
      summary: Get a job with its attempts and ranks
      responses:
        "200":
          description: The job.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: cancelJob
      x-role: member
      tags: [jobs]
      summary: Cancel a job
      description: |
        Its processes get SIGTERM, then SIGKILL after the job's grace period. The job is
        `cancelled` once none is left. One that uses `Checkpoints` first gets three quarters
        of that period to save. Cancelling a job that has ended changes nothing.
      responses:
        "202":
          description: The job, as it is now.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/resume:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: resumeJob
      x-role: member
      tags: [jobs]
      summary: Make a job with an ended one's code, settings, folder and checkpoints
      description: For its owner only. It gives 409 while another job is under way in that folder.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        x-checked-by-handler: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}
      responses:
        "200":
          description: The job that this idempotency key made earlier.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        "201":
          description: The new job.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/rerun:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: rerunJob
      x-role: member
      tags: [jobs]
      summary: Make a job with another's code and settings, which starts afresh
      description: For its owner only.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        x-checked-by-handler: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}
      responses:
        "200":
          description: The job that this idempotency key made earlier.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        "201":
          description: The new job.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/stalls:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: listStalls
      x-role: viewer
      tags: [jobs]
      summary: List a job's stalls, newest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of stalls.
          content: {application/json: {schema: {$ref: "#/components/schemas/StallPage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/traffic:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: listTraffic
      x-role: viewer
      tags: [jobs]
      summary: Say what each node's runner has moved for the SDKs
      parameters:
        - {name: attempt, in: query, description: By default the latest., schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: All of it, by node and kind.
          content: {application/json: {schema: {$ref: "#/components/schemas/TrafficList"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/stacks:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: getStacks
      x-role: viewer
      tags: [jobs]
      summary: Read where each rank's Python is
      description: |
        The ranks are read from outside, and do not notice. If the latest attempt has ended in a hang, these are
        the stacks that were kept. Otherwise 409 if the job has no running attempt.
      responses:
        "200":
          description: The ranks, grouped by their stacks.
          content: {application/json: {schema: {$ref: "#/components/schemas/Stacks"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/exec:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: exec
      x-role: member
      x-audited: true
      tags: [files]
      summary: Run a command in a rank's folder and environment
      description: |
        Opens a websocket, for the job's owner only. 409 if the job has no running attempt.

        The client first sends the text `{"command": ["ls", "-l"]}`; without a command it gets a shell. With
        `"terminal": {"name": "xterm", "rows": 24, "columns": 80}` the command gets a terminal, and later
        texts with `rows` and `columns` resize that. Binary messages are standard input, and an empty one ends it.

        The node's binary messages are output, after a first byte of 1 for standard output or 2 for standard error.
        Its last message is the text `{"exit_code": 0}` or `{"error": "why"}`. It ends the command when the client
        hangs up, or has sent nothing for 30 s, not even a ping or a pong.
      security: [{userToken: []}]
      parameters:
        - {name: rank, in: query, schema: {type: integer, minimum: 0, default: 0}}
        - {name: role, in: query, description: By default the job's first., schema: {$ref: "#/components/schemas/Text"}}
      responses:
        "101": {description: The websocket is open.}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/folder:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: getFolder
      x-role: viewer
      tags: [files]
      summary: Say which nodes may have a job's folder
      responses:
        "200":
          description: The folder.
          content: {application/json: {schema: {$ref: "#/components/schemas/Folder"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/folder/{node}:
    parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/OnNode"}]
    get:
      operationId: listFiles
      x-role: member
      tags: [files]
      summary: List what a job wrote on a node
      description: The list is streamed whole, without pages. 404 if the node has no such path, and 503 if it cannot be reached.
      parameters:
        - {name: path, in: query, description: "A file or a folder, by default the whole.", schema: {type: string}}
        - {name: all, in: query, description: Also list what was there before the job., schema: {type: boolean}}
      responses:
        "200":
          description: The files.
          content: {application/json: {schema: {$ref: "#/components/schemas/FileListing"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteFolder
      x-role: member
      tags: [files]
      summary: Delete a job's folder from a node
      description: 409 if it is in use, or if the job ran in place.
      responses:
        "204": {description: The node no longer has it.}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/folder/{node}/content:
    parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/OnNode"}]
    get:
      operationId: readFile
      x-role: member
      tags: [files]
      summary: Download a file from a job's folder
      description: A file that grows comes as long as it was at the start.
      parameters: [{$ref: "#/components/parameters/FilePath"}, {$ref: "#/components/parameters/Range"}]
      responses:
        "200": {$ref: "#/components/responses/Bytes"}
        "206": {$ref: "#/components/responses/Bytes"}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/folder/{node}/digest:
    parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/OnNode"}]
    get:
      operationId: digestFile
      x-role: member
      tags: [files]
      summary: Hash part of a file, to compare it between nodes
      parameters:
        - $ref: "#/components/parameters/FilePath"
        - {name: offset, in: query, required: true, schema: {type: integer, format: int64, minimum: 0}}
        - {name: length, in: query, required: true, schema: {type: integer, format: int64, minimum: 0, maximum: 1073741824}}
      responses:
        "200":
          description: The hash of those bytes, or of as many as there are.
          content: {application/json: {schema: {$ref: "#/components/schemas/FileDigest"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/save:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: saveJob
      x-role: member
      tags: [checkpoints]
      summary: Ask a job to save a checkpoint now
      description: 409 if the job has never opened `Checkpoints`, or has no running attempt.
      responses:
        "202":
          description: The job, as it is now.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/stop:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: stopJob
      x-role: member
      tags: [checkpoints]
      summary: Ask a job to save a checkpoint and stop
      description: |
        The job is `stopped` once the checkpoint is durable, and is not restarted meanwhile.
        409 if it has never opened `Checkpoints`, or has ended.
      responses:
        "202":
          description: The job, as it is now.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/checkpoints:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: listCheckpoints
      x-role: viewer
      tags: [checkpoints]
      summary: List a job's checkpoints, newest first
      parameters:
        - {name: step, in: query, schema: {type: integer, format: int64}}
        - {name: deleted, in: query, description: Include those that have been deleted., schema: {type: boolean}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of checkpoints.
          content: {application/json: {schema: {$ref: "#/components/schemas/CheckpointPage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/checkpoints/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: getCheckpoint
      x-role: viewer
      tags: [checkpoints]
      summary: Get a checkpoint
      description: The id may also be `JOB@STEP` or `JOB@latest`, where `JOB` is an id or the name of a job of yours.
      responses:
        "200":
          description: The checkpoint.
          content: {application/json: {schema: {$ref: "#/components/schemas/Checkpoint"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteCheckpoint
      x-role: member
      tags: [checkpoints]
      summary: Delete a checkpoint from storage
      description: |
        A built-in job does it, with the `env` of the job and role that saved it. The checkpoint
        is `deleting` until that job ends, and then `deleted`, or else as it was, with an `error`.
        409 if it is pinned or not in storage.
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/DeletionRequest"}}}
      responses:
        "202":
          description: The job that deletes it.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/checkpoints/{id}/pin:
    parameters: [{$ref: "#/components/parameters/ID"}]
    put:
      operationId: pinCheckpoint
      x-role: member
      tags: [checkpoints]
      summary: Keep a checkpoint from being deleted
      description: 409 if it is not durable, or if a job that uses its folder cannot be told now.
      responses:
        "200":
          description: The checkpoint.
          content: {application/json: {schema: {$ref: "#/components/schemas/Checkpoint"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: unpinCheckpoint
      x-role: member
      tags: [checkpoints]
      summary: Let a checkpoint be deleted again
      responses:
        "200":
          description: The checkpoint.
          content: {application/json: {schema: {$ref: "#/components/schemas/Checkpoint"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/checkpoints/{id}/copies/{node}:
    parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/OnNode"}]
    get:
      operationId: listSavedFiles
      x-role: member
      tags: [checkpoints]
      summary: List the files of a checkpoint on one of its nodes
      description: The id may also be that of an index's version.
      responses:
        "200":
          description: The files.
          content: {application/json: {schema: {$ref: "#/components/schemas/FileListing"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/checkpoints/{id}/copies/{node}/content:
    parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/OnNode"}]
    get:
      operationId: readSavedFile
      x-role: member
      tags: [checkpoints]
      summary: Download a file of a checkpoint from one of its nodes
      parameters: [{$ref: "#/components/parameters/FilePath"}, {$ref: "#/components/parameters/Range"}]
      responses:
        "200": {$ref: "#/components/responses/Bytes"}
        "206": {$ref: "#/components/responses/Bytes"}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/shuffles:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: listShuffles
      x-role: viewer
      tags: [shuffles]
      summary: List the rounds of a job's shuffles, newest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of rounds.
          content: {application/json: {schema: {$ref: "#/components/schemas/ShufflePage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/tensors:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: listTensors
      x-role: viewer
      tags: [tensors]
      summary: List the live tensors of a job's running attempt, oldest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of tensors.
          content: {application/json: {schema: {$ref: "#/components/schemas/TensorPage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/tensors/{name}/rows:
    parameters:
      - $ref: "#/components/parameters/ID"
      - {name: name, in: path, required: true, schema: {type: string, minLength: 1}}
    get:
      operationId: readTensorRows
      x-role: member
      tags: [tensors]
      summary: Read rows of a live tensor
      description: |
        Either `ids` or a range picks them, and neither means all. They may take up to 4 MiB in the tensor.
        409 if the job has no running attempt; 503 if none of its nodes can be asked, or a shard is lost.
      parameters:
        - name: ids
          x-go-name: IDs
          in: query
          description: Row numbers with commas between, in any order and with repeats.
          explode: false
          schema: {type: array, minItems: 1, maxItems: 10000, items: {type: integer, format: int64, minimum: 0}}
        - {name: start, in: query, schema: {type: integer, format: int64, minimum: 0}}
        - {name: stop, in: query, description: The row after the last. A larger one than the tensor has means its end., schema: {type: integer, format: int64, minimum: 0}}
        - {name: format, in: query, schema: {$ref: "#/components/schemas/RowFormat"}}
      responses:
        "200":
          description: The rows.
          content:
            application/json: {schema: {$ref: "#/components/schemas/TensorRows"}}
            application/octet-stream: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/indexes:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: listIndexVersions
      x-role: viewer
      tags: [indexes]
      summary: List the index versions that a job has built, resumed with or opened, newest first
      parameters:
        - {name: deleted, in: query, description: Include those that have been deleted., schema: {type: boolean}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of versions.
          content: {application/json: {schema: {$ref: "#/components/schemas/IndexVersionPage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/indexes/{name}/versions/{version}:
    parameters:
      - $ref: "#/components/parameters/ID"
      - $ref: "#/components/parameters/IndexName"
      - $ref: "#/components/parameters/VersionName"
    get:
      operationId: getIndexVersion
      x-role: viewer
      tags: [indexes]
      summary: Get a version of an index
      responses:
        "200":
          description: The version.
          content: {application/json: {schema: {$ref: "#/components/schemas/IndexVersion"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteIndexVersion
      x-role: member
      tags: [indexes]
      summary: Delete a version from storage
      description: |
        A built-in job does it, as for a checkpoint. 409 if the version is pinned, in use by
        a running job, not in storage, or another job's.
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/DeletionRequest"}}}
      responses:
        "202":
          description: The job that deletes it.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/indexes/{name}/versions/{version}/pin:
    parameters:
      - $ref: "#/components/parameters/ID"
      - $ref: "#/components/parameters/IndexName"
      - $ref: "#/components/parameters/VersionName"
    put:
      operationId: pinIndexVersion
      x-role: member
      tags: [indexes]
      summary: Keep a version from being deleted
      description: 409 if it is not whole in storage, or if a job that uses its folder cannot be told now.
      responses:
        "200":
          description: The version.
          content: {application/json: {schema: {$ref: "#/components/schemas/IndexVersion"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: unpinIndexVersion
      x-role: member
      tags: [indexes]
      summary: Let a version be deleted again
      responses:
        "200":
          description: The version.
          content: {application/json: {schema: {$ref: "#/components/schemas/IndexVersion"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/indexes/{name}/search:
    parameters:
      - $ref: "#/components/parameters/ID"
      - $ref: "#/components/parameters/IndexName"
    post:
      operationId: searchIndex
      x-role: member
      x-audited: false
      tags: [indexes]
      summary: Search the version that a running job's index is serving
      description: |
        The number of queries times `k` is at most 100,000. 404 if the index has no version yet; 409 if
        the job has no running attempt; 503 if none of its nodes can be asked, or a shard is lost.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/IndexQuery"}}}
      responses:
        "200":
          description: The nearest vectors.
          content: {application/json: {schema: {$ref: "#/components/schemas/IndexHits"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/logs:
    parameters:
      - $ref: "#/components/parameters/ID"
      - $ref: "#/components/parameters/LogAttempt"
      - $ref: "#/components/parameters/LogRole"
      - $ref: "#/components/parameters/LogRank"
      - $ref: "#/components/parameters/LogSearch"
      - $ref: "#/components/parameters/LogTail"
    get:
      operationId: listLogs
      x-role: viewer
      tags: [logs]
      summary: Read a job's log, oldest line first
      description: A page also ends once it holds 1 MiB of text. A line's `id` will do as a `cursor`.
      parameters:
        - name: before
          in: query
          description: Gives the last lines before this id instead, and no `next_cursor`. It excludes `cursor` and `tail`.
          schema: {type: integer, format: int64, minimum: 0}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of lines.
          content: {application/json: {schema: {$ref: "#/components/schemas/LogPage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/logs/stream:
    parameters:
      - $ref: "#/components/parameters/ID"
      - $ref: "#/components/parameters/LogAttempt"
      - $ref: "#/components/parameters/LogRole"
      - $ref: "#/components/parameters/LogRank"
      - $ref: "#/components/parameters/LogSearch"
      - $ref: "#/components/parameters/LogTail"
    get:
      operationId: followLogs
      x-role: viewer
      tags: [logs]
      summary: Follow a job's log
      parameters: [{$ref: "#/components/parameters/LastEventID"}]
      responses:
        "200":
          description: |
            Server-sent events. Each message's data is an array of `LogLine`, and its id is
            the last line's. An event named `end` follows the last line of a job that has ended.
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/logs/text:
    parameters:
      - $ref: "#/components/parameters/ID"
      - $ref: "#/components/parameters/LogAttempt"
      - $ref: "#/components/parameters/LogRole"
      - $ref: "#/components/parameters/LogRank"
      - $ref: "#/components/parameters/LogSearch"
    get:
      operationId: downloadLogs
      x-role: viewer
      tags: [logs]
      summary: Download a job's log
      responses:
        "200":
          description: Each line with its time, attempt and rank before it, and without control characters.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/metrics:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: listMetricPoints
      x-role: viewer
      tags: [metrics]
      summary: Read what a job's ranks sent with `ry.log`, oldest point first
      parameters:
        - $ref: "#/components/parameters/Metric"
        - $ref: "#/components/parameters/LogAttempt"
        - $ref: "#/components/parameters/LogRole"
        - $ref: "#/components/parameters/LogRank"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of points.
          content: {application/json: {schema: {$ref: "#/components/schemas/MetricPage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/metrics/csv:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: downloadMetrics
      x-role: viewer
      tags: [metrics]
      summary: Download a job's points for a spreadsheet
      parameters:
        - $ref: "#/components/parameters/Metric"
        - $ref: "#/components/parameters/LogAttempt"
        - $ref: "#/components/parameters/LogRole"
        - $ref: "#/components/parameters/LogRank"
      responses:
        "200":
          description: UTF-8 with a byte-order mark. A name that a spreadsheet would take for a formula has a `'` before it.
          content: {text/csv: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/metrics/names:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: listMetricNames
      x-role: viewer
      tags: [metrics]
      summary: List a job's metrics by name
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of metrics.
          content: {application/json: {schema: {$ref: "#/components/schemas/MetricNamePage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs/{id}/metrics/curve:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: getCurve
      x-role: viewer
      tags: [metrics]
      summary: Get a metric as few enough buckets to draw
      description: Each bucket keeps its lowest and highest value, so no spike is lost.
      parameters:
        - {name: name, in: query, required: true, schema: {$ref: "#/components/schemas/Text"}}
        - {name: axis, in: query, description: "`time` is in seconds since 1970.", schema: {$ref: "#/components/schemas/Axis"}}
        - {name: from, in: query, description: On that axis. By default the first point., schema: {type: number, format: double}}
        - {name: to, in: query, description: By default the last point., schema: {type: number, format: double}}
        - {name: buckets, in: query, schema: {type: integer, minimum: 1, maximum: 2000, default: 500}}
        - {name: by_rank, in: query, description: Keeps the ranks apart. 400 if there are more than 64., schema: {type: boolean}}
        - $ref: "#/components/parameters/LogRole"
        - $ref: "#/components/parameters/LogRank"
      responses:
        "200":
          description: The curve.
          content: {application/json: {schema: {$ref: "#/components/schemas/Curve"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/events:
    get:
      operationId: followEvents
      x-role: viewer
      tags: [events]
      summary: Follow changes to jobs and nodes
      description: Starts after `Last-Event-ID`, or else after `after`, or else now.
      parameters:
        - {name: job, in: query, description: Only this job's events., schema: {$ref: "#/components/schemas/Text"}}
        - {name: after, in: query, schema: {type: integer, format: int64, minimum: 0}}
        - $ref: "#/components/parameters/LastEventID"
      responses:
        "200":
          description: Server-sent events in commit order. Each message's data is an `Event`.
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/nodes:
    get:
      operationId: listNodes
      x-role: viewer
      tags: [nodes]
      summary: List nodes by name
      parameters:
        - {name: state, in: query, schema: {$ref: "#/components/schemas/NodeState"}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of nodes.
          content: {application/json: {schema: {$ref: "#/components/schemas/NodePage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/nodes/{name}:
    parameters: [{$ref: "#/components/parameters/NodeName"}]
    get:
      operationId: getNode
      x-role: viewer
      tags: [nodes]
      summary: Get a node
      responses:
        "200":
          description: The node, as it is now.
          content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeNode
      x-role: admin
      tags: [nodes]
      summary: End a node's credential, and free its name
      parameters:
        - {name: force, in: query, description: Its jobs go on as if it were lost. Otherwise they cause a 409., schema: {type: boolean}}
      responses:
        "204": {description: It is removed.}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/nodes/{name}/cordon:
    parameters: [{$ref: "#/components/parameters/NodeName"}]
    post:
      operationId: cordonNode
      x-role: admin
      tags: [nodes]
      summary: Start no more attempts on a node
      parameters: [{$ref: "#/components/parameters/Reason"}]
      responses:
        "200":
          description: The node, as it is now.
          content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/nodes/{name}/drain:
    parameters: [{$ref: "#/components/parameters/NodeName"}]
    post:
      operationId: drainNode
      x-role: admin
      tags: [nodes]
      summary: Cordon a node, and have its restartable jobs save and move
      parameters: [{$ref: "#/components/parameters/Reason"}]
      responses:
        "200":
          description: The node, as it is now.
          content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/nodes/{name}/uncordon:
    parameters: [{$ref: "#/components/parameters/NodeName"}]
    post:
      operationId: uncordonNode
      x-role: admin
      tags: [nodes]
      summary: Lift a cordon, a drain or a quarantine
      responses:
        "200":
          description: The node, as it is now.
          content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/bundles/{digest}:
    parameters: [{$ref: "#/components/parameters/Digest"}]
    get:
      operationId: getBundle
      x-role: member
      tags: [bundles]
      summary: Ask whether a bundle is stored
      responses:
        "200":
          description: It is stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Bundle"}}}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putBundle
      x-role: member
      tags: [bundles]
      summary: Store a bundle, a folder packed as a zstd-compressed tar file
      requestBody:
        required: true
        x-checked-by-handler: true
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        "200":
          description: It is stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Bundle"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/tokens:
    get:
      operationId: listTokens
      x-role: admin
      tags: [access]
      summary: List tokens that have not been revoked, by name
      parameters:
        - {name: role, in: query, schema: {$ref: "#/components/schemas/TokenRole"}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of tokens.
          content: {application/json: {schema: {$ref: "#/components/schemas/TokenPage"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createToken
      x-role: admin
      tags: [access]
      summary: Create a token
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TokenRequest"}}}
      responses:
        "201":
          description: The token with its secret, which is shown only this once.
          content: {application/json: {schema: {$ref: "#/components/schemas/NewToken"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/tokens/{name}:
    delete:
      operationId: revokeToken
      x-role: admin
      tags: [access]
      summary: Revoke a token, with its sessions, sign-in links and open streams
      description: The last admin's token cannot be revoked. Nodes that have joined with a token stay.
      parameters:
        - {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Text"}}
      responses:
        "204": {description: It is revoked.}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/audit:
    get:
      operationId: listAudit
      x-role: admin
      tags: [access]
      summary: List who did what, newest first
      description: Every request that changes something, each exec and sign-in, and every request that was forbidden.
      parameters:
        - {name: user, in: query, schema: {$ref: "#/components/schemas/Text"}}
        - {name: search, in: query, description: Entries that have this text in their action or target., schema: {$ref: "#/components/schemas/Text"}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page of entries.
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditPage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/cluster:
    get:
      operationId: getCluster
      x-role: viewer
      tags: [operations]
      summary: Describe the replica that answers, and its database
      responses:
        "200":
          description: The description.
          content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/session:
    get:
      operationId: getSession
      x-role: viewer
      tags: [access]
      summary: Say who is calling
      responses:
        "200":
          description: The caller's token.
          content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createSession
      x-role: viewer
      tags: [access]
      summary: Trade a token for a session cookie
      security: [{userToken: []}]
      responses:
        "204": {description: The cookie is set.}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteSession
      x-role: viewer
      tags: [access]
      summary: Sign out
      responses:
        "204": {description: The session has ended.}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/sign-in-links:
    post:
      operationId: createSignInLink
      x-role: viewer
      tags: [access]
      summary: Create a link that signs a browser in, once
      security: [{userToken: []}]
      responses:
        "201":
          description: The link.
          content: {application/json: {schema: {$ref: "#/components/schemas/SignInLink"}}}
        default: {$ref: "#/components/responses/Problem"}

  /sign-in/{code}:
    get:
      operationId: followSignInLink
      tags: [access]
      summary: Use a sign-in link
      description: The code is the credential.
      security: []
      parameters:
        - {name: code, in: path, required: true, schema: {$ref: "#/components/schemas/Text"}}
        - name: next
          in: query
          description: The dashboard page to open.
          schema: {type: string, pattern: "^(/|(/[A-Za-z0-9_-]+)+)$"}
      responses:
        "303": {description: "To the page: with a session cookie, or with `?link=expired` if the link was spent."}
        default: {$ref: "#/components/responses/Problem"}

  /agent/v1/programs/{machine}:
    get:
      operationId: downloadProgram
      x-role: join
      tags: [agents]
      summary: Download the server's own program
      description: 404 unless the server runs on Linux, on that kind of machine.
      security: [{joinToken: []}]
      parameters:
        - {name: machine, in: path, required: true, description: What `uname -m` prints., schema: {$ref: "#/components/schemas/Text"}}
      responses:
        "200": {$ref: "#/components/responses/Bytes"}
        default: {$ref: "#/components/responses/Problem"}

  /agent/v1/node:
    post:
      operationId: joinNode
      x-role: join
      tags: [agents]
      summary: Make a secret the credential of a node
      description: The agent chooses and stores the secret first, so the request can be repeated. 409 if another has the name.
      security: [{joinToken: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/JoinRequest"}}}
      responses:
        "204": {description: It has joined.}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: leaveCluster
      x-role: node
      tags: [agents]
      summary: Remove the caller's own node
      security: [{nodeCredential: []}]
      responses:
        "204": {description: It is removed.}
        default: {$ref: "#/components/responses/Problem"}

  /agent/v1/node/drain:
    post:
      operationId: drainOwnNode
      x-role: node
      tags: [agents]
      summary: Drain the caller's own node
      security: [{nodeCredential: []}]
      parameters: [{$ref: "#/components/parameters/Reason"}]
      responses:
        "204": {description: It is draining.}
        default: {$ref: "#/components/responses/Problem"}

  /agent/v1/node/handover:
    post:
      operationId: handOverOwnNode
      x-role: node
      x-audited: false
      tags: [agents]
      summary: Ask which jobs still need the caller's draining node
      description: >-
        They are on it, or have not ended and have their newest checkpoint only there. Those that run
        elsewhere are told to save, once in each attempt.
      security: [{nodeCredential: []}]
      responses:
        "200":
          description: Their ids.
          content:
            application/json:
              schema:
                type: object
                required: [jobs]
                properties:
                  jobs: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Problem"}

  /agent/v1/connect:
    get:
      operationId: connectAgent
      x-role: node
      tags: [agents]
      summary: Open an agent's websocket
      security: [{nodeCredential: []}]
      responses:
        "101": {description: The websocket is open.}
        default: {$ref: "#/components/responses/Problem"}

  /agent/v1/tunnels/{ticket}:
    get:
      operationId: acceptTunnel
      x-role: node
      tags: [agents]
      summary: Open the websocket that the server has asked an agent for
      description: A ticket works once, and only on the replica that gave it out. Any other answers 404.
      security: [{nodeCredential: []}]
      parameters:
        - {name: ticket, in: path, required: true, schema: {$ref: "#/components/schemas/Text"}}
      responses:
        "101": {description: The websocket is open.}
        default: {$ref: "#/components/responses/Problem"}

  /agent/v1/bundles/{digest}:
    parameters: [{$ref: "#/components/parameters/Digest"}]
    get:
      operationId: downloadBundle
      x-role: node
      tags: [agents]
      summary: Download a bundle
      description: 403 unless a job that is placed on the asking node has it.
      security: [{nodeCredential: []}]
      responses:
        "200":
          description: The bundle.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Problem"}

  /agent/v1/whereabouts:
    get:
      operationId: locatePath
      x-role: node
      tags: [agents]
      summary: Ask which nodes have had a path on disks of their own, or what JOB@STEP means
      description: Only on behalf of a job that is placed on the asking node.
      security: [{nodeCredential: []}]
      parameters:
        - {name: job, in: query, required: true, schema: {$ref: "#/components/schemas/Text"}}
        - {name: path, in: query, required: true, schema: {type: string, minLength: 1}}
      responses:
        "200":
          description: The nodes with the tickets for their files, as the agents' protocol defines it.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}

  /healthz:
    get:
      operationId: getHealth
      tags: [operations]
      summary: Say whether the server reaches its database
      security: []
      responses:
        "200":
          description: It does.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}

  /metrics:
    get:
      operationId: getMetrics
      x-role: viewer
      tags: [operations]
      summary: Metrics for Prometheus
      responses:
        "200":
          description: The text exposition format.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}

  /openapi.yaml:
    get:
      operationId: getDefinition
      tags: [operations]
      summary: This document
      security: []
      responses:
        "200":
          description: This document.
          content: {application/yaml: {schema: {type: object}}}

  # The dashboard's files hold no data, so they need no credential.
  /:
    get:
      operationId: overviewPage
      tags: [dashboard]
      summary: The dashboard's overview
      security: []
      responses: {"200": {$ref: "#/components/responses/Page"}}
  /jobs:
    get:
      operationId: jobsPage
      tags: [dashboard]
      summary: The dashboard's list of jobs
      security: []
      responses: {"200": {$ref: "#/components/responses/Page"}}
  /submit:
    get:
      operationId: submitPage
      tags: [dashboard]
      summary: The dashboard's form for a job
      security: []
      responses: {"200": {$ref: "#/components/responses/Page"}}
  /compare:
    get:
      operationId: comparePage
      tags: [dashboard]
      summary: The dashboard's curves of several jobs
      security: []
      responses: {"200": {$ref: "#/components/responses/Page"}}
  /reference:
    get:
      operationId: referencePage
      tags: [dashboard]
      summary: This document, rendered
      security: []
      responses: {"200": {$ref: "#/components/responses/Page"}}
  /jobs/{id}/{tab}:
    parameters:
      - $ref: "#/components/parameters/ID"
      - {name: tab, in: path, required: true, schema: {$ref: "#/components/schemas/Text"}}
    get:
      operationId: jobTabPage
      tags: [dashboard]
      summary: One part of the dashboard's page for a job
      security: []
      responses: {"200": {$ref: "#/components/responses/Page"}, default: {$ref: "#/components/responses/Problem"}}
  /jobs/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: jobPage
      tags: [dashboard]
      summary: The dashboard's page for one job
      security: []
      responses: {"200": {$ref: "#/components/responses/Page"}, default: {$ref: "#/components/responses/Problem"}}
  /nodes:
    get:
      operationId: nodesPage
      tags: [dashboard]
      summary: The dashboard's list of nodes
      security: []
      responses: {"200": {$ref: "#/components/responses/Page"}}
  /assets/{name}:
    get:
      operationId: asset
      tags: [dashboard]
      summary: The dashboard's scripts, styles and images
      security: []
      parameters:
        - {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Text"}}
      responses:
        "200":
          description: The file.
          content: {"*/*": {}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    userToken: {type: http, scheme: bearer, description: "A token with the role `viewer`, `member` or `admin`."}
    joinToken: {type: http, scheme: bearer, description: A token with the role `join`.}
    nodeCredential: {type: http, scheme: bearer, description: The secret that a node has joined with. Once the node is removed it gets 410.}
    session: {type: apiKey, in: cookie, name: rankyard_session}

  parameters:
    NodeName: {name: name, in: path, required: true, schema: {type: string}}
    OnNode: {name: node, in: path, required: true, schema: {$ref: "#/components/schemas/Text"}}
    FilePath: {name: path, in: query, required: true, description: Within the folder., schema: {type: string, minLength: 1}}
    Range: {name: Range, in: header, schema: {type: string, pattern: "^bytes=[0-9]*-[0-9]*$"}}
    Reason: {name: reason, in: query, description: For whoever lists the nodes., schema: {type: string, maxLength: 500}}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: |
        Makes the request safe to repeat. The same key and job again gives the first
        job, with status 200; the same key and another job gives 409. Keys are per owner.
      schema: {$ref: "#/components/schemas/Text"}
    ID: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Text"}}
    Digest: {name: digest, in: path, required: true, schema: {$ref: "#/components/schemas/SHA256"}}
    IndexName: {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Text"}}
    VersionName:
      name: version
      in: path
      required: true
      description: "`N` for the latest attempt's version of that number, `ATTEMPT.N`, or `latest` for the newest that is whole in storage."
      schema: {$ref: "#/components/schemas/Text"}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    Cursor: {name: cursor, in: query, description: The `next_cursor` of the page before., schema: {$ref: "#/components/schemas/Text"}}
    LastEventID: {name: Last-Event-ID, in: header, description: Resume after this id., schema: {type: integer, format: int64, minimum: 0}}
    LogAttempt: {name: attempt, in: query, schema: {type: integer, minimum: 0, maximum: 2147483647}}
    LogRole: {name: role, in: query, schema: {$ref: "#/components/schemas/Text"}}
    LogRank: {name: rank, in: query, schema: {type: integer, minimum: 0, maximum: 2147483647}}
    LogSearch: {name: search, in: query, description: Lines that have this text. A to Z match in either case., schema: {$ref: "#/components/schemas/Text"}}
    Metric:
      name: name
      in: query
      description: By default all but Rankyard's own, whose names start with `rankyard/`.
      schema: {$ref: "#/components/schemas/Text"}
    LogTail: {name: tail, in: query, description: Start this many lines before the end., schema: {type: integer, minimum: 0, maximum: 1000000}}

  responses:
    Bytes:
      description: The file, or the range that was asked for.
      content: {application/octet-stream: {schema: {type: string, format: binary}}}
    Problem:
      description: The request failed.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Page:
      description: The dashboard.
      content: {text/html: {}}

  schemas:
    Text: {type: string, minLength: 1, maxLength: 256, pattern: "^[^\\x00]*$"}
    SHA256: {type: string, pattern: "^[0-9a-f]{64}$", description: The SHA-256 of a bundle's bytes.}
    Strings: {type: object, additionalProperties: {type: string}}
    Scalar:
      description: A number or boolean is taken as it was written.
      anyOf: [{type: string}, {type: number}, {type: boolean}]
    Scalars: {type: object, additionalProperties: {$ref: "#/components/schemas/Scalar"}}

    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        field: {type: string, description: The parameter or body field at fault., example: roles.train.nodes}
        line: {type: integer, description: "In a job file, counted from 1."}

    JobFile:
      type: object
      required: [text]
      additionalProperties: false
      properties:
        text: {type: string, maxLength: 65536, description: YAML.}

    Submission:
      x-go-type: json.RawMessage
      allOf: [{$ref: "#/components/schemas/JobSpec"}]
      example: {name: hello, roles: {main: {ranks_per_node: 2, command: echo hello}}}

    Changes:
      x-go-type: json.RawMessage
      type: object
      description: "A JSON merge patch of the earlier job's spec: objects merge, and null removes. `{}` changes nothing."
      example: {roles: {default: {nodes: 3}}}

    JobSpec:
      description: The job file's fields. To all but a job's owner, each value of an `env` is `(hidden)`.
      x-go-type: job.Spec
      x-go-type-import: {path: github.com/rankyard/rankyard/internal/job}
      type: object
      required: [roles]
      additionalProperties: false
      properties:
        name: {type: string, maxLength: 128}
        labels: {$ref: "#/components/schemas/Scalars"}
        priority: {type: integer, description: A higher priority runs first.}
        max_restarts: {type: integer, minimum: 0}
        grace:
          description: From SIGTERM to SIGKILL, as `30s` (the default) or in seconds.
          anyOf: [{type: string}, {type: number}]
        restartable: {type: boolean, description: "It resumes by itself, so it may be preempted, resized or moved."}
        hang_timeout:
          description: An attempt that makes no progress for this long fails as `hang`. Off by default.
          anyOf: [{type: string}, {type: number}]
        cold: {type: boolean, description: Ranks are not forked from a warm interpreter.}
        env: {$ref: "#/components/schemas/Scalars"}
        python: {type: string, description: The interpreter that `python` in a command stands for.}
        setup: {type: string, description: "A shell command that runs once on each node, before the ranks."}
        links:
          description: From names in the job's folder to the paths on each node that they link to.
          type: object
          additionalProperties: {type: string}
        launcher: {type: boolean, description: "Each role runs one command on each of its nodes, which starts its own workers."}
        store: {type: string, enum: [runner, rank0], description: Who hosts PyTorch's store.}
        master_port: {type: integer, minimum: 0, maximum: 65535, description: "The store's port, if that is free."}
        "on":
          description: The only nodes to run on.
          anyOf: [{type: array, items: {type: string}}, {type: string}]
        gpus_per_rank: {type: integer, minimum: 0}
        virtual_local_rank: {type: boolean, description: Each rank sees only its own GPUs and has `LOCAL_RANK=0`.}
        ship: {type: boolean, description: Asks the command line to ship the folder. Needs `bundle` here.}
        in_place: {type: boolean, description: Asks the command line to ship nothing. Needs `workdir` here.}
        bundle: {$ref: "#/components/schemas/SHA256"}
        workdir: {type: string, description: An absolute path to run in on each node. Excludes `bundle`.}
        base_env:
          description: The environment that ranks start from, in place of their agent's. Never sent back.
          type: object
          additionalProperties: {type: string}
        builtin: {type: boolean, readOnly: true, description: "The server made this job itself, to delete a checkpoint or an index's version."}
        roles:
          description: By name. Their order is kept.
          type: object
          minProperties: 1
          additionalProperties: {$ref: "#/components/schemas/RoleSpec"}

    RoleSpec:
      x-go-type: job.Role
      x-go-type-import: {path: github.com/rankyard/rankyard/internal/job}
      type: object
      required: [command]
      additionalProperties: false
      properties:
        nodes:
          description: A count, or `MIN:MAX`. 1 by default.
          anyOf: [{type: integer, minimum: 1}, {type: string}]
        ranks_per_node:
          description: A count, or `auto`, `cpu` or `gpu`. 1 by default.
          anyOf: [{type: integer, minimum: 1}, {type: string}]
        command:
          anyOf: [{type: array, minItems: 1, items: {$ref: "#/components/schemas/Scalar"}}, {type: string}]
        env: {$ref: "#/components/schemas/Scalars"}
        gpus_per_rank: {type: integer, minimum: 0}

    JobState: {type: string, enum: [queued, running, succeeded, stopped, failed, cancelled]}

    JobSummary:
      type: object
      required: [id, name, owner, labels, priority, state, reason, resumed_from, resumed_by, created_at, started_at, ended_at, activity]
      properties:
        id: {type: string}
        name: {type: string}
        owner: {type: string, description: The user whose token submitted it.}
        labels: {$ref: "#/components/schemas/Strings"}
        priority: {type: integer}
        state: {$ref: "#/components/schemas/JobState"}
        reason: {type: string, description: Why it waits or ended.}
        resumed_from: {type: string, nullable: true}
        resumed_by: {type: string, nullable: true, description: The newest job that has resumed it.}
        created_at: {type: string, format: date-time}
        started_at: {type: string, format: date-time, nullable: true}
        ended_at: {type: string, format: date-time, nullable: true}
        activity:
          description: Null unless it is running.
          nullable: true
          allOf: [{$ref: "#/components/schemas/Activity"}]

    Activity:
      type: object
      description: How a running job is getting on.
      required: [nodes, ranks, step, steps_per_second, saves, alerts]
      properties:
        nodes: {type: integer}
        ranks: {type: integer}
        step: {type: integer, format: int64, nullable: true}
        steps_per_second: {type: number, format: double, nullable: true, description: Of late. Null during a stall.}
        saves: {type: boolean, description: "It has opened `Checkpoints`, so it can be asked to save."}
        alerts: {type: array, items: {$ref: "#/components/schemas/Alert"}, description: The gravest first.}

    Alert:
      type: object
      required: [kind, message]
      properties:
        kind:
          type: string
          enum: [unheard, stalled, restarting, unsaved, straggling]
          description: "`unheard`: the server does not hear a node. `restarting`: three attempts have failed within half an hour."
        message: {type: string}

    Stall:
      type: object
      required: [flagged_at, ended_at, message]
      properties:
        flagged_at: {type: string, format: date-time}
        ended_at: {type: string, format: date-time, nullable: true}
        message: {type: string}

    StallPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Stall"}}
        next_cursor: {type: string}

    Traffic:
      type: object
      required: [node, kind, calls, bytes]
      properties:
        node: {type: string}
        kind: {type: string, enum: [collective, call, shuffle, tensor, index, checkpoint]}
        calls: {type: integer, format: int64, description: That the node's ranks have made.}
        bytes: {type: integer, format: int64, description: That those calls have handed over or got back.}

    TrafficList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Traffic"}}

    Job:
      allOf:
        - $ref: "#/components/schemas/JobSummary"
        - type: object
          required: [origin, spec, attempts, latest_checkpoint, checkpoint_error, indexes, restartable, goodput, removals]
          properties:
            origin: {type: string, description: "The first of its line of resumed jobs, or itself. They share their folder and default checkpoints."}
            restartable: {type: boolean, description: "By its spec, or because it has opened `Checkpoints`."}
            goodput: {$ref: "#/components/schemas/Goodput"}
            spec: {$ref: "#/components/schemas/JobSpec"}
            attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
            latest_checkpoint:
              description: The newest that is durable.
              nullable: true
              allOf: [{$ref: "#/components/schemas/Checkpoint"}]
            checkpoint_error: {type: string, nullable: true, description: "Why a save failed, until a later one is durable."}
            indexes: {type: array, items: {$ref: "#/components/schemas/Index"}, description: By name.}
            removals: {type: array, items: {$ref: "#/components/schemas/Removal"}, description: What the server's retention has taken of it.}

    Removal:
      type: object
      required: [kind, note]
      properties:
        kind: {type: string, enum: [logs, metrics, events, code]}
        note: {type: string, description: "How much is gone, and by which setting."}

    Goodput:
      type: object
      description: How the time since the first attempt began has gone.
      required: [share, useful_seconds, repeated_seconds, starting_seconds, saving_seconds, stalled_seconds, queued_seconds]
      properties:
        share: {type: number, format: double, description: "The useful part of all but the queued time, from 0 to 1."}
        useful_seconds: {type: number, format: double}
        repeated_seconds: {type: number, format: double, description: On steps that a later attempt did again.}
        starting_seconds: {type: number, format: double, description: "Up to each attempt's first step, and stopping it."}
        saving_seconds: {type: number, format: double, description: Blocked on saves.}
        stalled_seconds: {type: number, format: double, description: "In stalls, and from an attempt's last step to its failure."}
        queued_seconds: {type: number, format: double, description: Between attempts.}

    JobPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/JobSummary"}}
        next_cursor: {type: string}

    Attempt:
      type: object
      required: [number, phase, started_at, ended_at, ranks, failure, restarts_used, step, stall, straggler]
      properties:
        number: {type: integer}
        restarts_used: {type: integer, description: "Of `max_restarts`, before this attempt."}
        step: {type: integer, format: int64, nullable: true, description: The furthest that a rank has reported through the SDK.}
        stall: {type: string, nullable: true, description: "While it is stalled: since when, and the rank that stands out."}
        straggler:
          nullable: true
          allOf: [{$ref: "#/components/schemas/Straggler"}]
        phase: {type: string, enum: [preparing, running, stopping, ended]}
        started_at: {type: string, format: date-time}
        ended_at: {type: string, format: date-time, nullable: true}
        ranks: {type: array, items: {$ref: "#/components/schemas/Rank"}}
        failure:
          nullable: true
          allOf: [{$ref: "#/components/schemas/Failure"}]

    Straggler:
      type: object
      description: A rank that the others keep waiting for.
      required: [role, rank, node, message]
      properties:
        role: {type: string}
        rank: {type: integer}
        node: {type: string}
        message: {type: string}

    Folder:
      type: object
      required: [jobs, nodes]
      properties:
        jobs: {type: array, items: {type: string}, description: "The line of resumed jobs that share it, oldest first."}
        nodes: {type: array, items: {type: string}, description: Those of all their attempts.}
        kept_because: {type: string, description: "Why the caller cannot delete it now, if so."}

    FileListing:
      type: object
      required: [folder, identity, path, items]
      properties:
        folder: {type: string, description: Its absolute path on the node.}
        identity: {type: string, description: The same for agents on one machine that see one folder.}
        path: {type: string, description: "What was asked for, within the folder."}
        items: {type: array, items: {$ref: "#/components/schemas/File"}, description: A folder comes before what it holds.}

    File:
      type: object
      required: [path, type, bytes, mode, modified_at]
      properties:
        path: {type: string, description: Within the folder.}
        type: {type: string, enum: [file, folder, link, special]}
        bytes: {type: integer, format: int64}
        mode: {type: integer, description: The permission bits.}
        modified_at: {type: string, format: date-time}
        target: {type: string, x-go-type-skip-optional-pointer: true, description: A link's.}
        shipped: {type: boolean, x-go-type-skip-optional-pointer: true, description: It is as it came with the job's code.}
        error: {type: string, x-go-type-skip-optional-pointer: true, description: Why it cannot be read.}

    FileDigest:
      type: object
      required: [xxh64]
      properties:
        xxh64: {type: string}

    Stacks:
      type: object
      required: [attempt, live, groups]
      properties:
        attempt: {type: integer}
        live: {type: boolean, description: False if they were kept from a hang.}
        groups: {type: array, items: {$ref: "#/components/schemas/StackGroup"}, description: "The odd ones first, then the smaller."}

    StackGroup:
      type: object
      description: Ranks whose main threads are in the same place.
      required: [role, ranks, nodes, odd, stopped, waiting, where, text]
      properties:
        role: {type: string}
        ranks: {type: array, items: {type: integer}}
        nodes: {type: array, items: {type: string}}
        odd: {type: boolean, description: They stand out from the others.}
        stopped: {type: boolean, description: By a signal or a debugger.}
        waiting: {type: boolean, description: For other ranks.}
        where: {type: string, example: "is at train.py:41 in load_batch"}
        text: {type: string, description: "One rank's threads, as in a traceback, or why they could not be read."}

    Rank:
      type: object
      required: [role, rank, local_rank, node, state, gpus, pid, exit_code, lag]
      properties:
        role: {type: string}
        rank: {type: integer}
        local_rank: {type: integer}
        node: {type: string}
        state:
          type: string
          enum: [pending, running, succeeded, failed, stopped, lost]
          description: "`stopped`: it ended after being told to, or never started. `lost`: how it ended is unknown."
        gpus: {type: array, items: {type: string}, description: The node's indexes of the GPUs that are this rank's.}
        pid: {type: integer, nullable: true}
        exit_code: {type: integer, nullable: true, description: Minus the signal's number if a signal ended it.}
        lag:
          description: The share of recent time for which others of its role have waited and it has not. Null if it is not measured.
          type: number
          format: double
          nullable: true

    Failure:
      type: object
      description: The first thing that went wrong in an attempt.
      required: [kind, node, message, at]
      properties:
        kind:
          type: string
          enum: [exit, signal, oom, hang, node_lost, preempted, resized, drained, runner_lost, unreachable, start, setup, store, checkpoint]
          description: |
            `start`: the ranks could not be started. `store`: PyTorch's store met a client that it
            does not understand. `checkpoint`: a save did not become durable. `unreachable`: its nodes could
            not all reach each other. `preempted`, `resized` and `drained` are nobody's fault.
        role: {type: string}
        rank: {type: integer}
        node: {type: string, description: Empty if no node stands out.}
        message: {type: string}
        traceback: {type: string, description: "The Python traceback, or else the last lines of standard error."}
        output: {type: string, description: The rank's last lines on standard output.}
        stacks:
          description: After a hang, every rank's, by `ROLE/RANK`.
          type: object
          x-go-type-skip-optional-pointer: true
          additionalProperties: {type: string}
        at: {type: string, format: date-time}

    Checkpoint:
      type: object
      required: [id, job, step, kind, state, role, attempt, ranks, bytes, folder, path, nodes, at, blocked_seconds, to_durable_seconds, pinned, error]
      properties:
        id: {type: string}
        job: {type: string}
        step: {type: integer, format: int64}
        kind: {type: string, enum: [numbered, snapshot, memory]}
        state:
          type: string
          enum: [staged, failed, durable, damaged, deleting, deleted]
          description: "`staged`: complete in memory. `failed`: a later attempt may yet commit it. `damaged`: a resume passed it over."
        role: {type: string}
        attempt: {type: integer}
        ranks: {type: integer}
        bytes: {type: integer, format: int64}
        folder: {type: string}
        path: {type: string, description: Empty for one in memory.}
        nodes: {type: array, items: {type: string}, description: Those that have it on a disk of their own or in memory. None for shared storage.}
        at: {type: string, format: date-time}
        blocked_seconds: {type: number, format: double, description: The longest that it held up a rank.}
        to_durable_seconds: {type: number, format: double, nullable: true, description: From `at` to its commit.}
        pinned: {type: boolean}
        error: {type: string, nullable: true}

    CheckpointPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Checkpoint"}}
        next_cursor: {type: string}

    DeletionRequest:
      type: object
      additionalProperties: false
      properties:
        base_env:
          description: As in a job; the one that saved the checkpoint has lost its own at its end.
          type: object
          x-go-type-skip-optional-pointer: true
          additionalProperties: {type: string}

    ShufflePhase:
      type: string
      enum: [surveying, exchanging, ordering, done, failed, abandoned]
      description: "A round either surveys files, or exchanges records and then orders them. `abandoned`: it was left unfinished, through no fault."

    ShuffleProgress:
      type: object
      required: [phase, done, total, read_records, read_bytes, sent_bytes, received_records, received_bytes, spilled_bytes, throttled, started_at, at, error]
      properties:
        phase: {$ref: "#/components/schemas/ShufflePhase"}
        done: {type: integer, format: int64, description: "Counts up to `total` within a phase: bytes of files while surveying, and otherwise records."}
        total: {type: integer, format: int64}
        read_records: {type: integer, format: int64}
        read_bytes: {type: integer, format: int64}
        sent_bytes: {type: integer, format: int64, description: To other nodes.}
        received_records: {type: integer, format: int64, description: "For the node's ranks, from any node, itself included."}
        received_bytes: {type: integer, format: int64}
        spilled_bytes: {type: integer, format: int64}
        throttled: {type: boolean, description: "It runs in the background, and no rank waits for it yet."}
        started_at: {type: string, format: date-time}
        at: {type: string, format: date-time, description: When these figures were taken.}
        error: {type: string, nullable: true}

    ShuffleNode:
      allOf:
        - $ref: "#/components/schemas/ShuffleProgress"
        - type: object
          required: [node]
          properties:
            node: {type: string}

    Shuffle:
      description: One round. Its figures are the sums of its nodes', and its phase is `failed`, `abandoned`, or else the least advanced node's.
      allOf:
        - $ref: "#/components/schemas/ShuffleProgress"
        - type: object
          required: [attempt, role, name, skew, nodes]
          properties:
            attempt: {type: integer}
            role: {type: string}
            name: {type: string, description: "What is shuffled, a slash, and the round's number."}
            skew: {type: number, format: double, description: The busiest node's `received_bytes` over the mean. 1 is even.}
            nodes: {type: array, items: {$ref: "#/components/schemas/ShuffleNode"}, description: Those that have reported so far.}

    ShufflePage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Shuffle"}}
        next_cursor: {type: string}

    TensorShard:
      type: object
      required: [node, start, stop, bytes, read_bytes, written_bytes, at]
      properties:
        node: {type: string}
        start: {type: integer, format: int64, description: Its first row.}
        stop: {type: integer, format: int64, description: The row after its last.}
        bytes: {type: integer, format: int64}
        read_bytes: {type: integer, format: int64, description: "What it has served so far, to any node."}
        written_bytes: {type: integer, format: int64, description: Adds and gradients count too.}
        at: {type: string, format: date-time, description: When these figures were taken.}

    Tensor:
      description: Its figures are the sums of its shards'.
      type: object
      required: [name, attempt, type, shape, persistent, bytes, read_bytes, written_bytes, shards]
      properties:
        name: {type: string}
        attempt: {type: integer}
        type: {type: string, description: "As NumPy or PyTorch calls it, such as `float32`."}
        shape: {type: array, items: {type: integer, format: int64}}
        persistent: {type: boolean}
        bytes: {type: integer, format: int64}
        read_bytes: {type: integer, format: int64}
        written_bytes: {type: integer, format: int64}
        shards: {type: array, items: {$ref: "#/components/schemas/TensorShard"}, description: "Those of the nodes that have reported so far, in the order of their rows."}

    TensorPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Tensor"}}
        next_cursor: {type: string}

    RowFormat: {type: string, enum: [json, npy], default: json}

    TensorRows:
      type: object
      required: [name, type, shape, values]
      properties:
        name: {type: string}
        type: {type: string}
        shape: {type: array, items: {type: integer, format: int64}, description: The first length is the number of these rows.}
        values: {type: array, items: {}, description: Lists within lists as deep as the shape.}

    Index:
      type: object
      required: [name, version, waits, waited_seconds]
      properties:
        name: {type: string}
        version:
          description: The one in use, or else the last that was. Null before the first.
          nullable: true
          allOf: [{$ref: "#/components/schemas/IndexVersion"}]
        waits: {type: integer, description: For how many versions the trainers have waited.}
        waited_seconds: {type: number, format: double}

    IndexVersion:
      type: object
      required: [job, index, attempt, number, state, built_at_step, weights, dim, type, metric, vectors, bytes, started_at,
        build_seconds, adopted_at, adopted_at_step, waited_seconds, id, folder, path, nodes, pinned, error]
      properties:
        job: {type: string, description: The one that built it.}
        index: {type: string}
        attempt: {type: integer}
        number: {type: integer, format: int64}
        state:
          type: string
          enum: [building, ready, serving, stored, failed, abandoned, damaged, deleting, deleted]
          description: "`ready`: stored, and waiting for the trainers' next refresh. `stored`: this job no longer uses it."
        built_at_step: {type: integer, format: int64, description: The step of its weights.}
        weights: {type: string, description: A checksum of the encoder.}
        dim: {type: integer, format: int64}
        type: {type: string}
        metric: {type: string}
        vectors: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
        started_at: {type: string, format: date-time}
        build_seconds: {type: number, format: double, nullable: true, description: From its weights' hand-over until it was published.}
        adopted_at: {type: string, format: date-time, nullable: true, description: When the trainers first switched to it.}
        adopted_at_step: {type: integer, format: int64, nullable: true}
        waited_seconds: {type: number, format: double, description: How long the trainers waited for it.}
        id: {type: string, description: "Begins the names of its files. Like `folder` and `path`, it is empty until the version is stored."}
        folder: {type: string}
        path: {type: string}
        nodes: {type: array, items: {type: string}, description: Those that have it on a disk of their own. None for shared storage.}
        pinned: {type: boolean}
        error: {type: string, nullable: true}

    IndexVersionPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/IndexVersion"}}
        next_cursor: {type: string}

    IndexQuery:
      type: object
      additionalProperties: false
      required: [queries]
      properties:
        queries: {type: array, items: {type: array, items: {type: number, format: float}}}
        k: {type: integer, minimum: 1, maximum: 100000, default: 10}

    IndexHits:
      type: object
      required: [attempt, number, built_at_step, ids, scores]
      properties:
        attempt: {type: integer}
        number: {type: integer, format: int64, description: "With `attempt`, the version that was searched."}
        built_at_step: {type: integer, format: int64}
        ids:
          x-go-name: IDs
          description: Up to `k` for each query, the best first.
          type: array
          items: {type: array, items: {type: integer, format: int64}}
        scores: {type: array, items: {type: array, items: {$ref: "#/components/schemas/MetricValue"}}}

    LogLine:
      type: object
      required: [id, attempt, role, rank, stream, at, text]
      properties:
        id: {type: integer, format: int64, description: Rises within the job.}
        attempt: {type: integer}
        role: {type: string}
        rank: {type: integer}
        stream: {type: string, enum: [stdout, stderr, rankyard], description: "`rankyard` says what was dropped."}
        at: {type: string, format: date-time}
        text: {type: string}
        partial:
          type: boolean
          x-go-type-skip-optional-pointer: true
          description: An unfinished line, such as a progress bar. The next line of the same rank and stream replaces it.

    LogPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/LogLine"}}
        next_cursor: {type: string}

    MetricValue:
      description: A number, or the name of one that JSON cannot write.
      oneOf: [{type: number, format: double}, {type: string, enum: ["NaN", "Infinity", "-Infinity"]}]
      x-go-type: job.Number
      x-go-type-import: {path: github.com/rankyard/rankyard/internal/job}

    MetricPoint:
      type: object
      required: [name, attempt, role, rank, step, value, at]
      properties:
        name: {type: string}
        attempt: {type: integer}
        role: {type: string}
        rank: {type: integer}
        step: {type: integer, format: int64}
        value: {$ref: "#/components/schemas/MetricValue"}
        at: {type: string, format: date-time}

    MetricPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/MetricPoint"}}
        next_cursor: {type: string}

    MetricName:
      type: object
      description: Its `latest` is the mean of its ranks' latest values.
      required: [name, points, latest]
      properties:
        name: {type: string}
        points: {type: integer, format: int64}
        latest: {$ref: "#/components/schemas/MetricValue"}

    MetricNamePage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/MetricName"}}
        next_cursor: {type: string}

    Axis: {type: string, enum: [step, time], default: step}

    Curve:
      type: object
      required: [lines]
      properties:
        lines: {type: array, items: {$ref: "#/components/schemas/CurveLine"}, description: "By role, rank and attempt."}

    CurveLine:
      type: object
      description: One attempt's points. The first four lists have an entry for each bucket that has a finite value.
      required: [role, rank, attempt, undone, x, mean, low, high, not_finite]
      properties:
        role: {type: string}
        rank: {type: integer, nullable: true, description: Null unless `by_rank` was asked for.}
        attempt: {type: integer}
        undone: {type: boolean, description: A later attempt went back to before these steps.}
        x: {type: array, items: {type: number, format: double}, description: The middle of the bucket's points on the axis.}
        mean: {type: array, items: {type: number, format: double}}
        low: {type: array, items: {type: number, format: double}}
        high: {type: array, items: {type: number, format: double}}
        not_finite: {type: array, items: {type: number, format: double}, description: The `x` of the buckets with NaN or an infinity.}

    Event:
      type: object
      required: [id, type, at, message]
      properties:
        id: {type: integer, format: int64}
        type:
          type: string
          description: |
            `job.submitted`, `job.cancelling`, `job.saving`, `job.stopping`, `job.interrupting`, `job.stalled`,
            `job.straggling`, `job.moving`, `job.` and a job's state,
            `attempt.` and an attempt's phase, `ranks.changed`, `node.` and a node's state or restriction, `node.uncordoned`,
            or `checkpoint.` and `durable`, `failed`, `damaged` or `deleted`.
          example: job.running
        at: {type: string, format: date-time}
        job: {type: string}
        node: {type: string}
        message: {type: string}

    NodeState:
      type: string
      enum: [ready, disconnected, lost]
      description: A `disconnected` node keeps its ranks and gets no new ones. It is `lost` after the time-out.

    Node:
      type: object
      required: [name, state, address, slots, free_slots, cpus, gpus, jobs, version, agent_pid, connected_at, last_seen_at, restriction, load]
      properties:
        load:
          description: Null unless it is ready and has been measured.
          nullable: true
          allOf: [{$ref: "#/components/schemas/Load"}]
        restriction:
          nullable: true
          allOf: [{$ref: "#/components/schemas/Restriction"}]
        name: {type: string}
        state: {$ref: "#/components/schemas/NodeState"}
        address: {type: string}
        slots: {type: integer}
        free_slots: {type: integer}
        cpus: {type: integer}
        gpus: {type: array, items: {$ref: "#/components/schemas/GPU"}}
        jobs: {type: array, items: {type: string}, description: The ids of the jobs that hold slots here.}
        only_copies:
          type: array
          items: {type: string}
          x-go-type-skip-optional-pointer: true
          description: For a draining node that is asked for by name, the ids of the jobs whose newest checkpoint is only on its disk.
        version: {type: string}
        agent_pid: {type: integer}
        connected_at: {type: string, format: date-time}
        last_seen_at: {type: string, format: date-time}

    Load:
      type: object
      description: Of the whole machine, over the last few seconds.
      required: [cpu_share, memory_bytes, used_memory_bytes, gpus]
      properties:
        cpu_share: {type: number, format: double, description: From 0 to 1.}
        memory_bytes: {type: integer, format: int64}
        used_memory_bytes: {type: integer, format: int64}
        gpus: {type: array, items: {$ref: "#/components/schemas/GPULoad"}}

    GPULoad:
      type: object
      required: [index, share, used_memory_bytes]
      properties:
        index: {type: string}
        share: {type: number, format: double, description: "Of the time in which it computed, from 0 to 1."}
        used_memory_bytes: {type: integer, format: int64}

    Restriction:
      type: object
      description: Keeps new attempts off a node, until it is uncordoned.
      required: [kind, reason, by, at]
      properties:
        kind: {type: string, enum: [cordoned, draining, quarantined]}
        reason: {type: string}
        by: {type: string, nullable: true, description: Null for a quarantine.}
        at: {type: string, format: date-time}

    GPU:
      type: object
      required: [index, uuid, name, memory_bytes, held_by]
      properties:
        held_by: {type: array, items: {$ref: "#/components/schemas/OutsideProcess"}, description: "While there are any, no job gets this GPU."}
        index: {type: string}
        uuid: {type: string}
        name: {type: string}
        memory_bytes: {type: integer, format: int64}

    OutsideProcess:
      type: object
      description: A process that belongs to no job.
      required: [pid, program]
      properties:
        pid: {type: integer}
        program: {type: string}

    NodePage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Node"}}
        next_cursor: {type: string}

    Bundle:
      type: object
      required: [digest, bytes]
      properties:
        digest: {$ref: "#/components/schemas/SHA256"}
        bytes: {type: integer, format: int64}

    TokenRole:
      type: string
      enum: [viewer, member, admin, join]
      description: "`join` is for agents, which trade it for their own credentials."
    TokenName: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}$"}

    TokenRequest:
      type: object
      required: [name]
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/TokenName"}
        role:
          description: "`member` by default."
          allOf: [{$ref: "#/components/schemas/TokenRole"}]
        user:
          description: Who owns the jobs that it submits. By default its name.
          allOf: [{$ref: "#/components/schemas/TokenName"}]
        lifetime_seconds: {type: integer, format: int64, minimum: 1, maximum: 3153600000, description: By default it does not expire.}
        servers:
          description: For `join_command`, the URLs at which nodes reach the replicas. By default that of this request.
          type: array
          maxItems: 16
          items: {type: string, pattern: "^https?://[A-Za-z0-9_.:/\\[\\]-]{1,256}$"}

    Token:
      type: object
      required: [name, user, role, created_at, expires_at]
      properties:
        name: {type: string}
        user: {type: string}
        role: {$ref: "#/components/schemas/TokenRole"}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time, nullable: true}

    NewToken:
      allOf:
        - $ref: "#/components/schemas/Token"
        - type: object
          required: [secret]
          properties:
            secret: {type: string}
            join_command: {type: string, description: "Of a join token: what to paste into a shell, to make a machine a node."}

    JoinRequest:
      type: object
      required: [node, secret]
      properties:
        node: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$"}
        secret: {type: string, pattern: "^ry_[A-Z2-7]{26,64}$"}

    AuditEntry:
      type: object
      required: [id, at, user, token, address, action, target, status]
      properties:
        id: {type: integer, format: int64}
        at: {type: string, format: date-time}
        user: {type: string}
        token: {type: string, description: Its name.}
        address: {type: string, description: "Where the connection came from, which may be a proxy."}
        action: {type: string, description: An `operationId` of this document.}
        target: {type: string, description: "The values in the request's path, and what it has made."}
        status: {type: integer, nullable: true, description: Of the answer. Null while there is none.}

    AuditPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
        next_cursor: {type: string}

    Cluster:
      type: object
      required: [version, time, database_version, database_time, storage, encrypt_runners, fingerprint]
      properties:
        version: {type: string}
        time: {type: string, format: date-time}
        database_version: {type: string}
        database_time: {type: string, format: date-time}
        storage: {type: string, description: Where jobs keep checkpoints by default. Empty for the nodes' own folders.}
        encrypt_runners: {type: boolean}
        fingerprint: {type: string, description: Of the generated certificate. Empty if that is not in use.}

    TokenPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Token"}}
        next_cursor: {type: string}

    SignInLink:
      type: object
      required: [path, expires_at]
      properties:
        path: {type: string, description: To be put after the server's URL.}
        expires_at: {type: string, format: date-time}
