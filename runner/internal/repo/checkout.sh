# Runs in a sandbox, in the workspace, as: checkout FUNCTION ARGUMENT...
#
# ralphbot keeps a git folder of its own beside the workspace's .git, which
# borrows its objects. So the tree can be taken whatever the agent does to .git.
set -eu
own=$HOME/.ralph/git
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 LC_ALL=C

# ours runs git on the workspace with ralphbot's own git folder.
ours() { git --git-dir="$own" --work-tree=. "$@"; }

# patterns turns paths that end in NUL into lines for an exclude or attributes file.
patterns() { tr '\n\0' '?\n' | sed 's/[][*\\"[:space:]]/?/g; s,^,/,'; }

# swap exchanges NUL and newline, so that a filter of lines can read any path.
swap() { tr '\n\0' '\0\n'; }

# sync_workspace_git makes the workspace's .git agree with ours, and notes which commit our index holds.
sync_workspace_git() {
	echo "$1" >"$own/indexed"
	cp -p "$own/index" .git/index
	echo "$1" >.git/refs/heads/ralph
}

# receive stores a pack, whose trees may name blobs that it lacks.
receive() { ours index-pack --stdin --promisor >/dev/null; }

# without copies the lines that a file lacks.
without() { sort -u | sort - "$1" "$1" | uniq -u; }

# index_holds succeeds if our index holds the given commit.
index_holds() { read -r indexed <"$own/indexed" && [ "$indexed" = "$1" ]; } 2>/dev/null

# create takes the ends of a shallow history, a commit, the branch that it is on, that branch's address, and the address of old blobs.
create() {
	shallow=$1 base=$3 url=$4 history=$5
	set -- "$2"
	git init -q --bare --template= "$own"
	git init -q --template= -b ralph .
	for dir in "$own" .git; do
		mkdir -p "$dir/info"
		printf '%s\n' /.agent/ __pycache__/ .pytest_cache/ .DS_Store >"$dir/info/exclude"
		# A copy of the snapshot has other inodes, and must not be hashed anew for that.
		printf '[core]\n checkStat = minimal\n trustctime = false\n quotePath = false\n[gc]\n auto = 0\n[user]\n name = agent\n email = agent@sandbox.invalid\n' >>"$dir/config"
		printf '[filter "lfs"]\n clean = sh %s/lfs-filter clean %%f\n smudge = sh %s/lfs-filter smudge\n required = true\n' "$own" "$own" >>"$dir/config"
		[ -z "$shallow" ] || printf %s "$shallow" >"$dir/shallow"
	done
	# Git need not wait for the disk: a sandbox is thrown away, and a snapshot is flushed as a whole.
	printf '[core]\n fsync = none\n[pack]\n writeReverseIndex = false\n' >>"$own/config"
	echo "$own/objects" >.git/objects/info/alternates
	receive
	: >"$own/leftovers"
	write_lfs_filter
	printf '%s\n' "$base" >"$own/base"
	[ -z "$url" ] || git remote add origin -- "$url"
	printf '[remote "ralphbot"]\n url = %s\n promisor = true\n partialCloneFilter = blob:none\n skipFetchAll = true\n' "$history" >>.git/config
	move_base "$1"
	ours read-tree "$1"
	keep_line_ends
	ours read-tree --reset -u "$1"
	backdate
	sync_workspace_git "$1"
}

# move_base points the base branch, and its copy from the remote, at a commit. The sandbox's own branch keeps its name.
move_base() {
	read -r base <"$own/base"
	case $base in '' | HEAD) return 0 ;; ralph | ralph/*) refs=remotes/origin ;; *) refs='remotes/origin heads' ;; esac
	for ref in $refs; do
		case $base in */*) mkdir -p ".git/refs/$ref/${base%/*}" ;; *) [ -d ".git/refs/$ref" ] || mkdir -p ".git/refs/$ref" ;; esac
		echo "$1" >".git/refs/$ref/$base"
	done
	echo "ref: refs/remotes/origin/$base" >.git/refs/remotes/origin/HEAD
}

# write_lfs_filter stands in for git-lfs, which an image need not have. The host brings and takes the objects.
write_lfs_filter() {
	cat >"$own/lfs-filter" <<'END'
set -eu
objects=${0%/*}/lfs
mkdir -p "$objects"
input=$(mktemp "$objects/input.XXXXXX")
trap 'rm -f "$input"' EXIT
cat >"$input"
size=$(($(wc -c <"$input")))
id=
[ "$size" -gt 1024 ] || id=$(sed -n 's/^oid sha256:\([0-9a-f]\{64\}\)$/\1/p' "$input")
if [ "$1" = smudge ] && [ -f "$objects/$id" ]; then
	cat "$objects/$id"
elif [ "$1" = smudge ] || [ -n "$id" ] || [ "$size" = 0 ] || [ "$(git hash-object --no-filters "$input")" = "$(git rev-parse -q --verify ":0:$2")" ]; then
	# The last case is a file that was committed whole in spite of its attributes, and is unchanged.
	cat "$input"
else
	id=$(sha256sum <"$input" | cut -c 1-64)
	mv "$input" "$objects/$id"
	printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' "$id" "$size"
fi
END
}

place_large_file() {
	mkdir -p "$own/lfs"
	cat >"$own/lfs/$2"
	[ -f "$1" ] && grep -qx "oid sha256:$2" "./$1" || return 0
	cat "$own/lfs/$2" >"./$1"
	# Git takes a file whose size has changed for modified, without asking the filter.
	[ "$3" = false ] || { ours update-index -- "$1" && git update-index -- "$1"; }
}

read_large_file() { [ ! -f "$own/lfs/$1" ] || cat "$own/lfs/$1"; }

empty_submodule() { rm -rf "./$1" && mkdir -p "./$1"; }

# submodule takes the ends of a shallow history, a commit, the folder of the repository above, a path and a name.
submodule() {
	empty_submodule "$4"
	git init -q --template= "./$4"
	[ -z "$1" ] || printf %s "$1" >"./$4/.git/shallow"
	git -C "./$4" index-pack --stdin >/dev/null
	git -C "./$4" checkout -q --detach "$2"
	git -C "./$3" config "submodule.$5.url" "$PWD/$4"
}

# backdate gives the files a time that no later write can have. Caches such as Python's know a file by
# its size and the second of its last change, and would take a quick edit for the snapshot's file.
backdate() {
	ours ls-files -z | xargs -0 -r touch -c -h -d "@$(($(date +%s) - 2))" -- || sleep 1
	ours update-index -q --refresh
}

# keep_line_ends exempts files that were committed with CRLF although their
# attributes forbid it. Git would take each for changed, whatever it holds.
keep_line_ends() {
	ours ls-files -z --eol -- ':(attr:text)' ':(attr:eol=lf)' ':(attr:eol=crlf)' | swap |
		sed -nE '\,^i/(crlf|mixed) +w/[^ ]* +attr/text[[:space:]],s/^[^	]*	//p' | swap |
		patterns | sed 's/$/ -text/' | tee "$own/info/attributes" >.git/info/attributes
}

settle() {
	ours diff --quiet --ignore-submodules "$1" && restored= || restored=yes
	ours read-tree --reset -u "$1"
	[ -z "$restored" ] || sleep 1 # for the same reason as backdate
	leftovers >"$own/found"
	tee -a "$own/leftovers" "$own/info/exclude" <"$own/found" >>.git/info/exclude
	# The first call follows setup, and the second the checks.
	if [ -e "$own/installed" ]; then
		built >"$own/built"
	else
		ours ls-files -z --others --directory | patterns >"$own/installed"
	fi
	ignored >"$own/ignored"
	sync_workspace_git "$1"
}

# built names the files and folders that came after setup, but for those that call themselves a cache.
built() {
	ours ls-files -z --others --directory --no-empty-directory --exclude-from="$own/installed" --exclude=/.agent/ --exclude=__pycache__/ |
		swap | while IFS= read -r entry; do
		[ -e "${entry}CACHEDIR.TAG" ] || printf '%s\n' "$entry"
	done
}

unbuild() {
	[ -s "$own/built" ] || return 0
	swap <"$own/built" | xargs -0 git --git-dir="$own" --work-tree=. --literal-pathspecs clean -qffdx --
	head -n 10 "$own/built"
}

# leftovers names the untracked files. A folder of 100 or more is an installation
# or a cache, and is named as a whole. In a smaller one the agent may add work.
leftovers() {
	ours ls-files -z --others --exclude-standard --directory --no-empty-directory | patterns |
		while IFS= read -r entry; do
			case $entry in
			*/) files=$(ours ls-files -z --others --exclude-standard -- ".$entry*" | patterns) ;;
			*) files= ;;
			esac
			if [ -z "$files" ] || [ "$(printf '%s\n' "$files" | wc -l)" -ge 100 ]; then files=$entry; fi
			printf '%s\n' "$files"
		done
}

# ignored names the untracked files and folders that git ignores, one on a line.
ignored() { ours ls-files -z --others --ignored --exclude-standard --directory --no-empty-directory -- ':(exclude).agent' | swap; }

# wanted lists the ignored files and leftovers that the workspace's index holds, as after git add -f.
wanted() { (export GIT_INDEX_FILE=.git/index && ours ls-files -z --cached --ignored --exclude-standard); }

# switch goes from one commit to another. Given both, git looks only at the files that differ.
switch() {
	if index_holds "$1"; then ours read-tree --reset -u "$1" "$2"; else ours read-tree --reset -u "$2"; fi
	sync_workspace_git "$2"
}

catch_up() {
	receive
	: >"$own/info/attributes"
	(export GIT_INDEX_FILE="$own/next" && ours read-tree "$2" && keep_line_ends && rm "$own/next")
	switch "$1" "$2"
	move_base "$2"
}

move() {
	receive
	switch "$1" "$2"
	if [ -n "$3" ]; then
		# A conflict leaves its markers for the agent.
		git cherry-pick --no-commit "$3" >/dev/null 2>&1 || git ls-files --unmerged | grep -q .
		wanted >"$own/found"
		git reset -q
		git update-index -z --add --remove --stdin <"$own/found"
	fi
}

undo() {
	changed=$(ours diff --name-only --ignore-submodules)
	if [ -n "$changed" ]; then
		echo "$changed" | head -n 10
		ours checkout-index --all --force --index
	fi
}

# open_nested has git take the files of repositories that a tool has begun inside
# the workspace: with no commit, they would fail the whole take. Git looks into
# any folder that the index has an entry in.
open_nested() {
	for _ in 1 2 3 4; do
		ours ls-files -z --others --exclude-standard | swap | grep -a '/$' | while IFS= read -r folder; do
			git --git-dir="$folder.git" rev-parse -q --verify HEAD >/dev/null ||
				printf '100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391\t%s.absent\0' "$folder"
		done | ours update-index -z --index-info
	done
}

# over copies the names of the files that have more than that many bytes.
over() {
	sed 's,^,./,' | swap | xargs -0 -r sh -c 'find "$@" -prune -type f -size "+$0c" -print0' "$1" 2>/dev/null | swap | cut -c 3-
}

# bulk names the changed files, new files and new folders that take a megabyte or more.
bulk() {
	{ ours ls-files -z --modified --others --exclude-standard --directory && swap <"$own/staged"; } |
		xargs -0 -r du -sk -- 2>/dev/null | sed -nE 's/^[0-9]{4,}[[:space:]]//p'
}

# follow_index does with ignored files what the workspace's index says: it notes those that were
# staged, and drops those that git rm --cached has dropped. An index that is lost or new says nothing.
follow_index() {
	: >"$own/staged"
	[ -f .git/index ] && wanted >"$own/found" || return 0
	ours ls-files -z --cached --ignored --exclude-standard >"$own/tracked"
	[ -s "$own/found" ] || [ -s "$own/tracked" ] || return 0
	swap <"$own/found" >"$own/theirs"
	swap <"$own/tracked" >"$own/ours"
	without "$own/ours" <"$own/theirs" >"$own/staged"
	[ -f .git/objects/info/alternates ] || return 0
	ours ls-files -z --cached --ignored --exclude-per-directory=.gitignore | swap | without "$own/theirs" | swap |
		ours update-index -z --force-remove --stdin
}

# add_all adds all but the paths in $own/large.
add_all() {
	[ -s "$own/large" ] || { ours add --all; return; }
	# Git refuses to be told of an ignored file, even as one to leave out.
	{ echo . && without "$own/staged" <"$own/large" | sed 's/^/:(exclude,literal)/'; } | swap |
		ours add --all --pathspec-from-file=- --pathspec-file-nul
}

# take prints the id of the working tree, and the pack of what the commit $1 lacks of it. It leaves out
# new files of over $2 bytes, or all that is bulky if $3 is "overflow".
take() {
	[ ! -e "$own/index.lock" ] || rm -f "$own/index.lock"
	# What an earlier take added may have been ignored since.
	index_holds "$1" || ours read-tree --reset "$1"
	: >"$own/indexed"
	follow_index
	echo "$3" >"$own/why"
	if [ "$3" = overflow ]; then
		bulk
	else
		{ ours ls-files -z --others --exclude-standard | swap && cat "$own/staged"; } | over "$2"
	fi >"$own/large"
	if [ -s "$own/staged" ]; then
		without "$own/large" <"$own/staged" | swap | ours update-index -z --add --remove --replace --stdin
	fi
	add_all 2>/dev/null || { open_nested && add_all; }
	tree=$(ours write-tree)
	echo "$tree"
	ours pack-objects --quiet --revs --stdout <<-END
		$tree
		^$1^{tree}
	END
}

# edited_submodules names those with changes of their own, and those that were never checked out and yet hold files.
edited_submodules() {
	[ -e .gitmodules ] || return 0
	ours ls-files -z --stage | swap | sed -n 's/^160000 [^	]*	//p' | while IFS= read -r folder; do
		if [ -e "$folder/.git" ]; then
			[ -z "$(git -C "$folder" status --porcelain)" ] || printf '%s\n' "$folder"
		else
			[ -z "$(ls -A -- "$folder")" ] || printf '%s\n' "$folder"
		fi
	done
}

# rewritten names the ignored files of the snapshot that were written since.
rewritten() {
	while IFS= read -r entry; do
		if [ -f "$entry" ] && [ "$entry" -nt "$own/ignored" ]; then printf '%s\n' "$entry"; fi
	done <"$own/ignored"
}

# with_reason puts a reason before each of the first 200 lines.
with_reason() { head -n 200 | sed "s/^/$1 /"; }

# left_out follows take, and prints a reason and a name for each thing that it did not take.
left_out() {
	[ -e "$own/ignored" ] || : >"$own/ignored"
	read -r why <"$own/why"
	{
		with_reason "$why" <"$own/large"
		edited_submodules | with_reason submodule
		git --git-dir=.git for-each-ref --no-merged=HEAD --format='%(refname:short)' refs/heads refs/stash | with_reason unmerged
		ignored | without "$own/ignored" | with_reason ignored
		ours ls-files -z --others -- .agent | swap | with_reason ignored
		rewritten | without "$own/staged" | with_reason leftover
	} | swap
}

"$@"
