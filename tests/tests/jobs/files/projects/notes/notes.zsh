# zsh makes a temporary file for each of these.
cat <<END
a document of $((6 * 7))
END
cat <<<'a string'
cat =(echo a file)
