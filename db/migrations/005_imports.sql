-- An imported campaign's package is a recording too, but its trials came from a file and never ran.
ALTER TABLE campaigns
    ADD COLUMN imported boolean NOT NULL DEFAULT false,
    ADD COLUMN origin text GENERATED ALWAYS AS (
        CASE WHEN imported THEN 'imported'
             WHEN package -> 'recording' IS NOT NULL THEN 'replayed'
             ELSE 'measured' END) STORED;
