"""Trouble with the machine, the network or the CI system, as opposed to the code."""

from dataclasses import replace

from regreen.logs.rules import Role, Rule, Tool, outage
from regreen.records.failures import Category

_RERUN = "Re-run the job."
_MEMORY = (
    "Re-run the job. If it recurs, lower the parallelism or use a larger runner, and rule out a new leak."
)
_HANG = "See what the job was doing when it stopped. If it was only slow, re-run it or raise the limit."

_STATUS_PAGE = _RERUN + " If it recurs, check that service's status page."
# The job's own services being out of reach is a fault in the job.
_OWN_SERVICE = (
    r"(?i:localhost|127\.0\.0\.1|\[::1\]|OperationalError|psycopg"
    r"|\b(?:redis|mysql|postgres|mongo|amqp)\w*\.\w+Error|redis\.exceptions)"
)

_RULES = (
    outage(
        r"(?i:connection refused|context deadline exceeded)|ECONNREFUSED",
        unless=rf"^(?!.*\w\.(?:com|org|net|io|dev)(?![.\w]))|{_OWN_SERVICE}",
        outage="network",
        advice=_STATUS_PAGE,
    ),
    Rule(
        Role.OUTAGE,
        74,
        r"(?i:no space left on device|disk quota exceeded|not enough space on the disk"
        r"|running out of disk space"
        r"|database or disk is full|don't have enough free space|low on resource: ephemeral-storage)"
        r"|\bENOSPC\b[^:]",
        outage="disk",
        advice="Free disk space earlier in the job or use a larger runner, then re-run it.",
    ),
    outage(
        r"OOM[ -]?[Kk]ill|oom[-_]kill|(?i:\bout of memory\b|cannot allocate memory|memory exhausted)"
        r"|OutOfMemory(?:Error|Exception)"
        r"|\bENOMEM\b|Killed signal terminated|memory allocation of \d+ bytes failed|\bMemoryError\b",
        outage="memory",
        advice=_MEMORY,
    ),
    outage(
        r"(?:(?:^|: | \d+ )Killed(?:$|: 9|  )|signal:? (?:killed|9\b)|signal:? .?SIGKILL"
        r"|(?i:exit(?:ed)?(?: with)? (?:code|status)|exited with):? \(?137\b)",
        outage="memory",
        advice=_MEMORY,
    ),
    outage(
        r"(?i:rate.?limit (?:exceeded|reached)|(?:exceeded|reached|hit) (?:a|your|the) (?:secondary "
        r"|(?:unauthenticated )?pull |API )?rate.?limit|too ?many ?requests)"
        r"|(?:HTTP|error|status(?: code)?):? 429\b",
        outage="rate limit",
        advice="Wait, then re-run the job. If it recurs, sign in to that service or cache what it serves.",
    ),
    outage(
        r"(?i:could ?n[o']t resolve (?:host(?:name)?|proxy):? '?[\w-]+\.\w|stream error: stream ID"
        r"|HTTP 000 CONNECTION FAILED|temporary failure (?:in name resolution|resolving)"
        r"|network is unreachable"
        r"|no route to host|connection (?:reset by peer|timed out)"
        r"|TLS (?:handshake timeout|connection was non-properly)"
        r"|i/o timeout|read timed out|connect timed out|remote end (?:hung up|closed connection)"
        r"|socket hang up|unexpected disconnect"
        r"|spurious network error|trouble with your network|Client\.Timeout exceeded"
        r"|error in the HTTP2 framing"
        r"|request canceled while waiting|(?:failed|unable) to connect to [\w-]+\.[a-z]|server misbehaving"
        r"|sent GOAWAY|client connection lost)"
        r"|\bE(?:AI_AGAIN|CONNRESET|(?:SOCKET)?TIMEDOUT|NETUNREACH|HOSTUNREACH)\b|RPC failed; |early EOF"
        r"|curl: \((?:18|28|35|52|55|56|92)\)"
        r"|ENOTFOUND [\w-]+\.\w|lookup [\w-]+\.[a-z.-]+(?: on [\d.:]+)?: no such host"
        r"|UnknownHostException: [\w-]+\.\w|IncompleteRead\(|Hash Sum mismatch",
        unless=_OWN_SERVICE,
        outage="network",
        advice=_STATUS_PAGE,
    ),
    outage(
        r"status code: 50[234]\b|too many 5\d\d error responses"
        r"|(?i:\b50[0234]\b\W{0,3}(?:server error: )?(?:service (?:temporarily )?unavailable|bad gateway"
        r"|gateway time-?out)"
        r"|(?:returned error|unexpected (?:HTTP )?(?:status|response)(?: code)?|received status code"
        r"|HTTP error|transfer failed for \S+):? 5[02]\d\b)"
        r"|npm (?:ERR!|error) (?:network |50\d |FetchError: request to )|\)\) after connection broken by",
        outage="network",
        advice=_STATUS_PAGE,
    ),
    Rule(
        Role.OUTAGE,
        76,
        r"runner has received a shutdown signal|lost communication with the server"
        r"|hosted runner encountered an error"
        r"|Job failed \(system failure\)|[Aa]gent (?:was )?lost|Agent went offline|AgentOfflineException"
        r"|ChannelClosedException"
        r"|FATAL: command execution failed|We stopped hearing from agent"
        r"|An error occurred while generating the build script"
        r"|job was not acquired by Runner|Job failed: pod \S+ (?:status is|was evicted)",
        outage="runner",
        advice=_RERUN,
    ),
    outage(
        r"Cannot connect to the Docker daemon|Could not get lock /var/|Failed to download action "
        r"|Unable to connect to the server: "
        r"|Input/output error",
        outage="runner",
        advice=_RERUN + " If it recurs, check the runner's set-up.",
    ),
    Rule(
        Role.OUTAGE,
        72,
        r"exceeded the maximum (?:execution time|time limit)|' has timed out after \d"
        r"|The action has timed out|execution took longer than"
        r"|No output has been received in|Too long with no output|Build timed out|Timeout has been exceeded"
        r"|Cancelling nested steps due to timeout|ran longer than the maximum time",
        Category.TIMEOUT,
        outage="timeout",
        advice=_HANG,
    ),
    Rule(
        Role.OUTAGE,
        60,
        r"The operation was cancell?ed\.$|Job failed: canceled|Done: Job Cancelled"
        r"|Received cancellation signal|Finished: ABORTED"
        r"|(?:run|job) was cancell?ed (?:by|because)|Canceling since a higher priority",
        outage="cancelled",
        advice="If another job failed first, mend that one. If not, check the time limit and re-run.",
    ),
    # A limit that the script set itself: as likely a hang in the code as a slow machine.
    Rule(
        Role.CLUE,
        56,
        r"(?i:(?:timed out|terminated|killed) after \d+|timeout \(\d+ minutes?\) reached)",
        Category.TIMEOUT,
        advice=_HANG,
    ),
    Rule(Role.SUMMARY, 30, r"(?:exit code|exited with|exit status):? 124\b", Category.TIMEOUT, advice=_HANG),
    Rule(
        Role.CLUE,
        70,
        r"The log length has exceeded|Job's log exceeded limit",
        Category.CONFIG,
        advice="Make the job print less.",
    ),
)

# An outage's words in a diff, an assertion or somebody's title are only quoted.
_QUOTED = r"^[-+]\s|(?i:\bexpect|\bassert|\bignor(?:ed|ing)\b|\btitle\b|\binput: |\[Context: |ness probe)"

TOOLS = (
    Tool(
        "",
        None,
        tuple(replace(rule, unless="|".join(filter(None, (_QUOTED, rule.unless)))) for rule in _RULES),
    ),
)
