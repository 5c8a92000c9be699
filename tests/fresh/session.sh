#!/bin/bash
# Uses the agenttrace on PATH for a session, a live grant, a secret and the undo of one step.
# It needs only what every Debian system has, so the HTTP client is bash and the server is perl.
set -euxo pipefail

key=dummy-key-0123456789abcdef
mkdir -p ~/project/src ~/reports ~/.ssh
echo 'fake private key' >~/.ssh/id
cd ~/project
echo old >src/cli.js
agenttrace doctor

# The server takes one request, keeps its Authorization field and sends it back.
coproc server {
    perl -MIO::Socket::INET -e '
        alarm 120;
        my $listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1) or die $!;
        syswrite STDOUT, $listener->sockport . "\n";
        my ($client, $field) = scalar $listener->accept;
        while (<$client>) { last if /^\r$/; $field = "$1\n" if /^Authorization: (.*)\r/i }
        open my $seen, ">", "$ENV{HOME}/seen" or die $!;
        syswrite $seen, $field;
        print $client "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: ", length $field, "\r\n\r\n$field";'
}
read -r port <&"${server[0]}"
cat >fetch <<END
exec 3<>/dev/tcp/\${AGENTTRACE_GATE/://}
printf 'GET http://127.0.0.1:$port/ HTTP/1.1\r\nHost: 127.0.0.1:$port\r\nConnection: close\r\n' >&3
printf 'Authorization: Bearer %s\r\n\r\n' "\$API_KEY" >&3
tail -1 <&3
END

# A shell stands in for the agent. `ask` gives it one command, and prints that command's output and status.
mkfifo ~/commands ~/answers
API_KEY=$key agenttrace run --secret "API_KEY@127.0.0.1:$port" -- sh <~/commands >~/answers &
session=$!
exec 7>~/commands 8<~/answers
ask() {
    local line=
    echo "$1 2>&1; echo status \$?" >&7
    until [[ $line == status* ]]; do
        read -r -t 120 line <&8 || return
        echo "$line"
    done
}

[[ $(ask 'cat ~/.ssh/id') == *'Permission denied'*'status 1' ]]

[[ $(ask 'cp src/cli.js ~/reports') == *'Permission denied'*'status 1' ]]
agenttrace allow --rw ~/reports
[[ $(ask 'cp src/cli.js ~/reports') == 'status 0' ]]

stand_in=$(ask 'printenv API_KEY' | sed -n 1p)
[[ ${#stand_in} == "${#key}" && $stand_in != "$key" ]]
[[ $(ask 'bash fetch') == "Bearer $stand_in"$'\nstatus 0' ]]
[[ $(<~/seen) == "Bearer $key" ]]

[[ $(ask 'rm -r src') == 'status 0' && ! -e src ]]
exec 7>&-
wait "$session"

agenttrace steps
agenttrace undo --step last
[[ $(<src/cli.js) == old && $(<~/reports/cli.js) == old ]]
agenttrace report
agenttrace verify
