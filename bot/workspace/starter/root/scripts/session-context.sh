# Gives Claude, in a terminal, the memory of the folder that it starts in. Farhand gives it by itself.
[ -z "$IN_FARHAND" ] || exit 0
root=$(dirname "$0")/..

show() {
    if [ -s "$1" ]; then printf '\n# %s\n' "$1" && tail -c "$2" "$1"; fi
}

date '+This conversation began on %A, %Y-%m-%d.'
show "$root/context/USER.md" 1500
show "$root/context/SOUL.md" 1500
for file in context/learnings.md memory.md context/MEMORY.md context/memory/MEMORY.md; do show "$file" 2500; done
if [ -f todo.md ]; then printf '\n# Now, in todo.md\n' && awk '/^#/ { now = /Now/; next } now' todo.md; fi
printf '\n# Brand files and open projects\n'
ls brand_context/* 2>/dev/null
grep -l -e '- \[ \]' projects/briefs/*/brief.md 2>/dev/null
latest=$(ls -r context/memory/[0-9]*.md 2>/dev/null | head -2)
for note in $latest; do show "$note" 1200; done
if [ -n "$latest" ]; then
    printf '\n# Changed since the last note\n'
    find . -name '.?*' -prune -o -path ./clients -prune -o -type f -newer "$(echo "$latest" | head -1)" -print | head -25
fi
