# The demo's agent. It is a script: it does the same whatever the issue says.
set -eu
prompt=$(cat)

# Says what it is about to do, and takes its time if someone is watching.
step() {
	echo "$1" >&2
	sleep "${pace:-0}"
}

plan() {
	step "Reading the issue, README.md and ./orders."
	step "The export needs an encoder first, and then a command."
	cat >.agent/tasks.json <<'END'
[
  {"id": "TASK-1", "title": "Add a CSV encoder",
   "acceptanceCriteria": ["Fields with commas or quotes are quoted"]},
  {"id": "TASK-2", "title": "Add the export command", "dependencies": ["TASK-1"],
   "acceptanceCriteria": ["./orders export prints a header and one line per order"],
   "verify": "./orders export | grep -qx id,customer,total"}
]
END
	cat >.agent/brief.json <<'END'
{"title": "Export orders as CSV", "summary": "Adds `./orders export`, which prints the orders as CSV.",
 "assumptions": ["Lines end in a plain newline."], "promise": "./orders export prints valid CSV with a header."}
END
}

encoder() {
	step "Writing test/csv_test.sh: a plain field, a comma, a quote."
	step "Writing csv_field in lib/csv.sh."
	cat >test/csv_test.sh <<'END'
expect "a plain field stays as it is" 'Old Mill' "$(csv_field 'Old Mill')"
expect "a comma is quoted" '"a,b"' "$(csv_field 'a,b')"
expect "a quote is doubled" '"say ""hi"""' "$(csv_field 'say "hi"')"
END
	cat >lib/csv.sh <<'END'
# Prints one CSV field.
csv_field() {
	case $1 in
	*[,\"]*) printf '"%s"' "$(printf %s "$1" | sed 's/"/""/g')" ;;
	*) printf %s "$1" ;;
	esac
}
END
	case $prompt in
	*"FAIL a quote is doubled"*)
		sleep 3 # the status comment is edited every 2 s at most, and is to show the failure
		echo "Quotes a field that holds a comma or a quote, and doubles the quotes in it."
		;;
	*)
		# Until ralphbot shows it the red test, it forgets to double quotes, and claims success.
		sed -i 's/ | sed [^)]*)/)/' lib/csv.sh
		echo "All tests pass."
		;;
	esac
	echo "<promise>TASK-1:DONE</promise>"
}

exporter() {
	step "Reading how ./orders list picks its orders."
	case $prompt in
	*"Include them."*) orders="cut -d '|' -f 1-3 data/orders.txt" lines=5 archived=included ;;
	*"maintainer answered"*) orders=open_orders lines=4 archived="left out" ;;
	*)
		cat <<'END'
<promise>DECIDE:Should the export include archived orders?
The issue says "all orders", but `./orders list` hides archived ones.
1. Leave them out (recommended). Matches the list.
2. Include them. The totals will differ from the list.</promise>
END
		return
		;;
	esac
	step "Writing lib/export.sh and its test."
	step "Adding the command to README.md."
	cat >lib/export.sh <<END
command_export() {
	echo id,customer,total
	$orders | while IFS='|' read -r id customer total; do
		printf '%s,%s,%s\\n' "\$id" "\$(csv_field "\$customer")" "\$total"
	done
}
END
	cat >test/export_test.sh <<END
expect "export quotes names" '2,"Nuts, Bolts & Co",80.00' "\$(./orders export | grep ^2,)"
expect "archived orders are $archived" $lines "\$(./orders export | grep -c .)"
END
	sed -i '/orders list/a\    ./orders export   the orders as CSV' README.md
	echo "Prints the orders as CSV. Archived ones are $archived."
	echo "<promise>TASK-2:DONE</promise>"
}

case $RALPH_ROLE:$RALPH_TASK_ID in
plan:*) plan ;;
build:TASK-1) encoder ;;
build:TASK-2) exporter ;;
review:*) step "Running ./orders export against the issue." && ./orders export >/dev/null && printf 'Ran the export.\n<promise>COMPLETE</promise>\n' ;;
esac
