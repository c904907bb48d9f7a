# Prints what needs attention in the workspace, and nothing when all is well.
for client in clients/*/; do
    [ -d "$client" ] || continue
    [ -f "${client}CLAUDE.md" ] || [ -f "${client}AGENTS.md" ] || echo "- $client has no CLAUDE.md"
done
find . -name .git -prune -o -type f -size +50M -print | sed 's/.*/- & is over 50 MB/'
find . -name .git -prune -o -type l ! -exec test -e {} \; -print | sed 's/.*/- & is a broken link/'
find . -name SKILL.md -exec grep -L '^description:' {} + | sed 's/.*/- & has no description/'
df -P . | awk 'NR == 2 && $5 + 0 >= 90 { print "- The disk is " $5 " full" }'
