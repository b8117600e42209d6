-- Turns a table `documents(md STRING)` into prompts, and adds them up by heading.
-- Needs spark.firesteel.plugins=text.
WITH sections AS (
  SELECT explode(markdown_sections(md, 2)) AS section FROM documents
),
chunks AS (
  SELECT section.heading, section.full_path AS path,
         explode(chunk_recursive(section.content, 64, 0, 'token')) AS chunk
  FROM sections
),
prompts AS (
  SELECT heading, count_tokens(chunk) AS tokens,
         jinja_render('Summarise this part of "{{ path }}":\n{{ chunk }}', struct(path, chunk)) AS prompt
  FROM chunks
)
SELECT heading, count(*) AS chunks, sum(tokens) AS tokens, sum(length(prompt)) AS prompt_characters
FROM prompts
GROUP BY heading
ORDER BY heading
