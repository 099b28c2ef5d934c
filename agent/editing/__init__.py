"""What the kit uses to read and edit files, and to apply the code blocks of a reply. Runs in the sandbox."""
