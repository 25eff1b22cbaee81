-- Sends nacrad the CT, MR and segmentations of each study that has a segmentation.
--
-- Reports and cards have other modalities, so they never go back. A study is marked only once
-- nacrad has acknowledged all of it. Until then it is tried again, also after a restart.

local DESTINATION = 'nacrad'
local MARK = 'SentToNacrad' -- declared under UserMetadata
local PAUSE_SECONDS = 5
local IS_SEGMENTATION = { CT = false, MR = false, SEG = true, RTSTRUCT = true }

local queue, queued, sending, stopping = {}, {}, nil, false
local failed, salvaged = {}, {} -- by study, its mark at that time

local function get(path)
  local answer = RestApiGet(path)
  return answer and ParseJson(answer)
end

-- The instances to send, segmentations last, and a mark that changes whenever they do.
local function unsent(study)
  local instances, segmentations, sum = {}, {}, 0
  for _, series in ipairs(get('/studies/' .. study .. '/series') or {}) do
    local kind = IS_SEGMENTATION[series.MainDicomTags.Modality]
    if kind ~= nil then
      for _, instance in ipairs(series.Instances) do
        table.insert(kind and segmentations or instances, instance)
        sum = sum + tonumber(instance:sub(1, 8), 16)
      end
    end
  end
  if #segmentations == 0 then return nil end
  for _, instance in ipairs(segmentations) do table.insert(instances, instance) end
  local mark = string.format('%d:%.0f', #instances, sum)
  if (get('/studies/' .. study .. '/metadata?expand') or {})[MARK] == mark then return nil end
  return instances, mark
end

local function enqueue(study)
  if not queued[study] then
    queued[study] = true
    table.insert(queue, study)
  end
end

local function send_next()
  while not stopping and not sending and #queue > 0 do
    local study = table.remove(queue, 1)
    queued[study] = nil
    local instances, mark = unsent(study)
    if instances then
      local path = '/modalities/' .. DESTINATION
      -- An object that nacrad refuses must not hold back the others, so one attempt skips errors.
      -- Orthanc calls that a success whatever happens, so it proves nothing.
      local salvage = failed[study] == mark and salvaged[study] ~= mark
        and RestApiPost(path .. '/echo', '{}') ~= nil
      if salvage then salvaged[study] = mark end
      local request = { Resources = instances, Synchronous = false, Permissive = salvage }
      local job = RestApiPost(path .. '/store', DumpJson(request, true))
      if job then
        sending = { study = study, mark = mark, salvage = salvage, job = ParseJson(job).ID }
      else
        print('Study ' .. study .. ' cannot be queued for nacrad. The next start tries again.')
      end
    end
  end
end

local function job_ended(id, succeeded)
  if not sending or sending.job ~= id then return end
  local sent = sending
  sending = nil
  if sent.salvage then
    enqueue(sent.study)
  elseif succeeded then
    failed[sent.study], salvaged[sent.study] = nil, nil
    RestApiPut('/studies/' .. sent.study .. '/metadata/' .. MARK, sent.mark)
  else
    print('Study ' .. sent.study .. ' did not reach nacrad, and will be sent again.')
    failed[sent.study] = sent.mark
    enqueue(sent.study)
    -- Lua has no timer before Orthanc 1.11.1. Orthanc goes on storing meanwhile.
    os.execute('sleep ' .. PAUSE_SECONDS)
  end
  send_next()
end

function OnJobSuccess(id) job_ended(id, true) end

function OnJobFailure(id) job_ended(id, false) end

function OnStableStudy(study)
  enqueue(study)
  send_next()
end

-- Orthanc does not stop while jobs keep ending.
function Finalize()
  stopping = true
end

function Initialize()
  local query = { Level = 'Study', Query = { ModalitiesInStudy = 'SEG\\RTSTRUCT' } }
  for _, study in ipairs(ParseJson(RestApiPost('/tools/find', DumpJson(query, true)))) do
    enqueue(study)
  end
  send_next()
end
